"""Scores a network on synthetic clips of the held-out faces."""

import torch
from torch import Tensor

from training.loss import average_frame
from training.network import PriorNetwork, PriorState, create_initial_state, encode_radiance
from training.synthesis.renderer import ClipRenderer, count_webcam_clips

VALIDATION_SEED = 1234
MIN_GLARE_AREA = 0.002  # of the crop
MIN_FRAME_COUNT = 18  # of each clip, at 30 fps
ENCODED_WHITE = 1.8  # the peak of the PSNR: white is about 3.3 times as bright as skin


def convert_to_decibels(mean_square: Tensor) -> Tensor:
    return 10 * torch.log10(ENCODED_WHITE**2 / (mean_square + 1e-7))


@torch.no_grad()
def validate_network(
    network: PriorNetwork,
    renderer: ClipRenderer,
    faces: Tensor,
    batch_size: int,
    frame_count: int,
    batch_count: int,
) -> dict[str, float]:
    """Mean gains in PSNR over the input, and the PSNR of clips without glare, all in dB.

    The clips of `faces` are the same in every call, and the caller's random state is preserved.
    """
    with torch.random.fork_rng([faces.device] if faces.is_cuda else []):
        torch.manual_seed(VALIDATION_SEED)
        batches = [
            score_batch(network, renderer, faces, batch_size, frame_count)
            for _ in range(batch_count)
        ]
    first_gain, last_gain, last_error, glare_area = torch.cat(batches, 1)
    is_webcam = (
        (torch.arange(batch_size) < count_webcam_clips(batch_size))
        .tile(batch_count)
        .to(faces.device)
    )
    has_glare = glare_area > MIN_GLARE_AREA
    no_glare_error = last_error[glare_area == 0].mean()
    return {
        "webcam_first_gain_db": float(first_gain[has_glare & is_webcam].mean()),
        "webcam_last_gain_db": float(last_gain[has_glare & is_webcam].mean()),
        "polarization_last_gain_db": float(last_gain[has_glare & ~is_webcam].mean()),
        "no_glare_psnr_db": float(convert_to_decibels(no_glare_error)),
    }


def format_scores(scores: dict[str, float]) -> str:
    return " ".join(f"{key}={value:.2f}" for key, value in scores.items())


def score_batch(
    network: PriorNetwork, renderer: ClipRenderer, faces: Tensor, batch_size: int, frame_count: int
) -> Tensor:
    """(4, batch): the first gain, the last gain, the last squared error, and the glare area."""
    parameters, state = renderer.draw_parameters(batch_size), None
    gains, areas = [], []
    for start in range(0, MIN_FRAME_COUNT, frame_count):
        indices = torch.arange(start, start + frame_count, device=faces.device).tile(batch_size, 1)
        clips = renderer.render_clips(parameters, indices / 30, faces)
        for radiance, cues, target, glare_mask, _ in zip(*clips, strict=True):
            state = PriorState(
                *network(radiance, cues, *(state or create_initial_state(radiance)))[:3]
            )
            input_error, error = (
                average_frame((image - target).square())
                for image in (encode_radiance(radiance), state.transmission)
            )
            gains.append(convert_to_decibels(error) - convert_to_decibels(input_error))
            areas.append(average_frame(glare_mask))
    area = torch.stack(areas)
    # Glare that comes and goes belongs to neither group.
    is_steady = (area.amin(0) > MIN_GLARE_AREA) | (area.amax(0) == 0)
    return torch.stack(
        [gains[0], gains[-1], error, torch.where(is_steady, area.amax(0), torch.nan)]
    )
