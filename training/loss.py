"""The training loss of one frame. Errors are in the units of `encode_radiance`."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from training.network import unpack_blocks

SOCKET_WEIGHT = 3.0  # an eye socket's pixels count this much more than others
GRADIENT_WEIGHT, CHROMA_WEIGHT, FLICKER_WEIGHT = 0.7, 1.0, 0.5
MOTION_WEIGHT, OPACITY_WEIGHT = 0.06, 0.03
# Each clip's loss is sqrt(error + ERROR_OFFSET), so that faint glare and false alarms count
# beside the much larger errors under strong glare.
ERROR_OFFSET = 0.02
MIN_EYE_MOTION = 1e-4  # mean square change below which an eye counts as still


class FrameTruth(NamedTuple):
    target: Tensor
    target_change: Tensor  # since the last frame
    glare_mask: Tensor
    socket_mask: Tensor
    is_continued: Tensor  # (batch, 1, 1, 1): 0 in a clip's first frame


def average_frame(values: Tensor) -> Tensor:
    return values.mean((1, 2, 3))


def compute_frame_loss(
    transmission: Tensor,
    previous: Tensor,
    opacity_logit: Tensor,
    truth: FrameTruth,
) -> Tensor:
    """(batch,) losses of the network's results, given its `previous` transmission."""
    error, weight = transmission - truth.target, 1 + SOCKET_WEIGHT * truth.socket_mask
    error_change = (transmission - previous - truth.target_change) * truth.is_continued
    image = unpack_blocks(error)
    gradient = average_frame(image.diff(dim=2).abs()) + average_frame(image.diff(dim=3).abs())
    chroma = average_frame((image[:, ::2] - image[:, 1:2]).abs())
    total = (
        (average_frame(weight * error.square()) + 4e-6).sqrt()
        + average_frame(weight * error.abs())
        + GRADIENT_WEIGHT * gradient
        + CHROMA_WEIGHT * chroma
        + FLICKER_WEIGHT * (average_frame(weight * error_change.square()) + 4e-6).sqrt()
    )

    # Least squares shrinks uncertain changes, so the shown fraction of a blink has its own loss.
    eye_change = truth.socket_mask * truth.target_change * truth.is_continued
    energy = average_frame(eye_change * truth.target_change) + MIN_EYE_MOTION
    missing_motion = (average_frame(eye_change * error_change) / energy).abs()

    cross_entropy = functional.binary_cross_entropy_with_logits
    opacity = cross_entropy(opacity_logit, truth.glare_mask, reduction="none")
    opacity = average_frame(opacity * (1 + truth.glare_mask))  # a miss costs twice a false alarm
    return (total + ERROR_OFFSET).sqrt() + MOTION_WEIGHT * missing_motion + OPACITY_WEIGHT * opacity
