"""Scores a video against the simulator's ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np

from capture import srgb
from capture.frame import Image
from capture.simulator.film import SimulatedFrame

WARM_UP_FRAMES = 15  # excluded from the steady-state scores
LENS_MARGIN_PX = 15  # excluded from `outside_db`, because a soft mask may extend into it
EYE_REGION_WH = (2.4, 1.4)  # in eye distances; large enough for any glasses


@dataclass(frozen=True)
class Score:
    """Metrics in sRGB, inside the lenses and after `WARM_UP_FRAMES`, except where noted."""

    psnr_db: float
    first_db: float  # of frame 0
    worst_db: float  # of the worst frame
    outside_db: float  # outside the lenses and their margin
    flicker: float  # head-aligned RMS change of the error between frames, in grey levels
    blink: float  # fraction of a blink or wink that the output shows; NaN if there is none


def score_video(images: Sequence[Image], sequence: Sequence[SimulatedFrame]) -> Score:
    """Score (rows, columns, 3) uint8 sRGB `images`, one per frame of a `sequence` of over 16."""
    dilation_kernel = np.ones((2 * LENS_MARGIN_PX + 1,) * 2, np.uint8)
    pairs = list(zip(images, sequence, strict=True))
    lens_mses = [
        compute_masked_mse(image, simulated.truth, simulated.lenses) for image, simulated in pairs
    ]
    outside_mses = [
        compute_masked_mse(
            image,
            simulated.truth,
            cv2.dilate(simulated.lenses.view(np.uint8), dilation_kernel) == 0,
        )
        for image, simulated in pairs[WARM_UP_FRAMES:]
    ]
    return Score(
        psnr_db=convert_mse_to_psnr_db(fmean(lens_mses[WARM_UP_FRAMES:])),
        first_db=convert_mse_to_psnr_db(lens_mses[0]),
        worst_db=convert_mse_to_psnr_db(max(lens_mses[WARM_UP_FRAMES:])),
        outside_db=convert_mse_to_psnr_db(fmean(outside_mses)),
        flicker=measure_flicker(images[WARM_UP_FRAMES:], sequence[WARM_UP_FRAMES:]),
        blink=measure_blink_response(images, sequence),
    )


def measure_lens_psnr_db(image: Image, simulated: SimulatedFrame) -> float:
    """Return the PSNR inside the lenses of one (rows, columns, 3) uint8 sRGB `image`."""
    return convert_mse_to_psnr_db(compute_masked_mse(image, simulated.truth, simulated.lenses))


def compute_masked_mse(image: Image, truth: Image, mask: Image) -> float:
    total = cv2.norm(image, truth, cv2.NORM_L2SQR, mask.view(np.uint8))
    return total / max(3 * cv2.countNonZero(mask.view(np.uint8)), 1)


def convert_mse_to_psnr_db(mean_squared_error: float) -> float:
    return float(10 * np.log10(255**2 / max(mean_squared_error, 1e-6)))


def measure_flicker(images: Sequence[Image], sequence: Sequence[SimulatedFrame]) -> float:
    errors = [
        extract_eye_regions(
            cv2.subtract(image, simulated.truth, dtype=cv2.CV_32F), simulated, sequence[0]
        )
        for image, simulated in zip(images, sequence, strict=True)
    ]
    lenses = (
        extract_eye_regions(sequence[0].lenses.astype(np.float32), sequence[0], sequence[0]) > 0.5
    )
    return float(np.sqrt(np.mean(np.diff(errors, axis=0)[:, lenses] ** 2)))


def measure_blink_response(images: Sequence[Image], sequence: Sequence[SimulatedFrame]) -> float:
    """Return the regression slope of the output's linear open-to-closed change on the truth's."""
    closed = np.array([simulated.closed for simulated in sequence])
    closed_index = int(closed.argmax())
    open_indices = np.flatnonzero(closed[:closed_index] == 0)
    if closed[closed_index] < 1 or not open_indices.size:
        return float("nan")
    open_index = open_indices[-1]
    eyes = (
        extract_eye_regions(
            sequence[closed_index].eyes.astype(np.float32), sequence[closed_index], sequence[0]
        )
        > 0.5
    )

    def compute_eye_change(video: Sequence[Image]) -> Image:
        start, end = (
            extract_eye_regions(video[i] / np.float32(255), sequence[i], sequence[0])
            for i in (open_index, closed_index)
        )
        return (srgb.decode_gamma(end) - srgb.decode_gamma(start))[eyes]

    output_change, truth_change = (
        compute_eye_change(images),
        compute_eye_change([simulated.truth for simulated in sequence]),
    )
    return float(np.sum(output_change * truth_change) / np.sum(truth_change * truth_change))


def extract_eye_regions(
    image: Image, simulated: SimulatedFrame, reference: SimulatedFrame
) -> Image:
    """Return the wearers' eye regions, upright, scaled as in `reference`, stacked vertically."""
    distance_px = np.linalg.norm(np.diff(reference.eyes_xy, axis=1), axis=-1).max()
    width, height = np.rint(distance_px * np.array(EYE_REGION_WH)).astype(int)
    target_xy = np.array([[-distance_px, 0], [distance_px, 0]]) / 2 + (width / 2, height / 2)
    return np.vstack(
        [align_by_eyes(image, xy, target_xy, (width, height)) for xy in simulated.eyes_xy]
    )


def align_by_eyes(
    image: Image, eyes_xy: Image, target_xy: Image, size_wh: tuple[int, int]
) -> Image:
    """Warp `image` by the similarity transform that maps the (2, 2) `eyes_xy` to `target_xy`."""
    matrix, _ = cv2.estimateAffinePartial2D(eyes_xy, target_xy)
    return cv2.warpAffine(image, matrix, size_wh, borderMode=cv2.BORDER_REPLICATE)
