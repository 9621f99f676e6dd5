"""MediaPipe's face detector and face mesh, run directly on LiteRT."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from capture.frame import Image
from pipeline.imaging import affine, curves
from pipeline.imaging.affine import Matrix, Points
from pipeline.imaging.image import DemosaicedImage

DETECTOR_PX, MESH_PX = 128, 192
MESH_MARGIN = 1.5  # the mesh was trained on the face's box times this
OUTER_EYE_CORNERS = [33, 263]
MIN_INPUT_MEAN = 0.2  # darker patches are scaled to this linear mean, as in the training photos


@dataclass(frozen=True)
class RotatedRoi:
    """A rotated square in the frame, centred on (x, y), that is resampled as a network's input."""

    x: float
    y: float
    side: float
    angle_rad: float = 0.0

    @classmethod
    def from_landmarks(cls, landmarks: Points) -> Self:
        """Return the face mesh's input ROI for a face with these (468, 3) `landmarks`."""
        dx, dy = np.diff(landmarks[OUTER_EYE_CORNERS, :2], axis=0)[0]
        rotation = affine.create_similarity(angle_rad=(angle_rad := np.arctan2(dy, dx)))
        upright = affine.transform_points(rotation.T, landmarks[:, :2]).T
        min_xy, max_xy = upright.min(1), upright.max(1)
        x, y = affine.transform_points(rotation, (min_xy + max_xy) / 2)
        return cls(x, y, MESH_MARGIN * (max_xy - min_xy).max(), angle_rad)

    def get_frame_transform(self, side_px: int) -> Matrix:
        """Return the transform from a grid of `side_px` x `side_px` on this ROI to the frame."""
        to_centre = affine.create_translation((1 - side_px) / 2, (1 - side_px) / 2)
        similarity = affine.create_similarity(self.side / side_px, self.angle_rad, self.x, self.y)
        to_frame: Matrix = similarity @ to_centre
        return to_frame

    def overlaps_roi(self, other: Self) -> bool:
        return bool(np.hypot(self.x - other.x, self.y - other.y) < max(self.side, other.side) / 3)

    def matches_roi(self, other: Self) -> bool:
        return self.overlaps_roi(other) and 0.7 < self.side / other.side < 1.4


class FaceNetworks:
    def __init__(self) -> None:
        self._detector = _load_network("face_detection_short_range")
        self._mesh = _load_network("face_landmark")
        self._anchors = np.concatenate([_create_anchors(16, 2), _create_anchors(8, 6)])

    def detect_faces(self, image: DemosaicedImage, tile: RotatedRoi) -> list[RotatedRoi]:
        """Return the face mesh's input ROI for each face in `tile`, by descending score."""
        to_frame = tile.get_frame_transform(DETECTOR_PX)
        # Downsampled by 2 below, which prevents aliasing.
        oversampled = _extract_network_input(image, tile, 2 * DETECTOR_PX)
        network_input = cv2.resize(
            oversampled, (DETECTOR_PX, DETECTOR_PX), interpolation=cv2.INTER_AREA
        )
        boxes, logits = _run_network(self._detector, 2 * network_input - 1)
        is_detected = logits > 0
        scores = 1 / (1 + np.exp(-logits[is_detected]))
        candidates = boxes.reshape(-1, 8, 2)[is_detected, :4]  # centre, size, right eye, left eye
        candidates[:, 0] += self._anchors[is_detected]
        detections = []
        while scores.any():
            best = candidates[scores.argmax()]
            is_in_cluster = np.abs(candidates[:, 0] - best[0]).max(1) <= abs(best[1].max()) / 2
            centre, size, right_eye, left_eye = np.average(candidates, 0, scores * is_in_cluster)
            x, y = affine.transform_points(to_frame, centre - 0.5)
            dx, dy = left_eye - right_eye
            side = MESH_MARGIN * size.max() * tile.side / DETECTOR_PX
            detections.append(RotatedRoi(x, y, side, np.arctan2(dy, dx)))
            scores[is_in_cluster] = 0
        return detections

    def predict_landmarks(self, image: DemosaicedImage, roi: RotatedRoi) -> Points | None:
        """Return (468, 3) x, y and depth in image pixels, or None if `roi` holds no face."""
        points, presence_logit = _run_network(
            self._mesh, _extract_network_input(image, roi, MESH_PX)
        )
        if not presence_logit[0] > 0:
            return None
        points = points.reshape(-1, 3)
        xy = affine.transform_points(roi.get_frame_transform(MESH_PX), points[:, :2] - 0.5)
        return np.column_stack([xy, points[:, 2] * roi.side / MESH_PX])

    def compute_presence_logit(self, image: DemosaicedImage, roi: RotatedRoi) -> float:
        """Return the face mesh's confidence that `roi` holds an upright face."""
        return float(_run_network(self._mesh, _extract_network_input(image, roi, MESH_PX))[1][0])


def _load_network(name: str) -> Interpreter:
    content = (Path(__file__).parent / "models" / f"{name}.tflite").read_bytes()
    network = Interpreter(model_content=content, num_threads=1)
    with _suppress_stderr() if sys.__stderr__ else nullcontext():  # pythonw has no stderr
        network.allocate_tensors()
    return network


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """Redirect file descriptor 2: LiteRT logs its CPU delegate from C++, unconditionally."""
    with Path(os.devnull).open("wb") as null_device:
        saved_stderr = os.dup(2)
        os.dup2(null_device.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved_stderr, 2)
            os.close(saved_stderr)


def _run_network(network: Interpreter, network_input: Image) -> list[Image]:
    network.set_tensor(network.get_input_details()[0]["index"], network_input[None])
    network.invoke()
    return [network.get_tensor(out["index"]).ravel() for out in network.get_output_details()]


def _create_anchors(grid_side: int, anchors_per_cell: int) -> Points:
    rows, columns = np.mgrid[:grid_side, :grid_side].reshape(2, -1)
    return np.repeat(
        (np.column_stack([columns, rows]) + 0.5) * DETECTOR_PX / grid_side, anchors_per_cell, 0
    )


def _extract_network_input(image: DemosaicedImage, roi: RotatedRoi, side_px: int) -> Image:
    """Return `roi` as (side_px, side_px, 3) float32 sRGB in [0, 1]."""
    patch = image.warp_patch(roi.get_frame_transform(side_px), (side_px, side_px))
    gain = MIN_INPUT_MEAN * curves.WHITE / (patch[::8, ::8].mean() + 1)
    if gain > 1:
        patch = cv2.addWeighted(patch, gain, patch, 0, 0)
    return np.multiply(curves.encode_srgb(patch), 1 / 255, dtype=np.float32)
