"""Batches of rendered clips that continue from one training step to the next."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.loss import FrameTruth
from training.synthesis.renderer import ClipRenderer, Clips

# Each slot of the batch has (probability of a new clip in each step, frame interval in seconds).
# An interval of 0 repeats one image, as the sampler does for a photo.
SLOT_SCHEDULES = (
    (1.0, 0.0),
    (0.05, 1 / 30),
    (0.6, 0.0),
    (0.15, 1 / 15),
    (0.5, 1 / 30),
    (0.25, 1 / 10),
    (0.1, 1 / 30),
    (0.4, 1 / 15),
)


class Batch(NamedTuple):
    clips: Clips
    truths: list[FrameTruth]
    stream_index: int = 0  # its clips continue those of the last batch with this index


class ClipStream:
    """Continues each slot's clip from step to step, and starts a new one at random."""

    def __init__(self, renderer: ClipRenderer, batch_size: int, frame_count: int) -> None:
        self._renderer, self._faces = renderer, renderer.select_faces(is_validation=False)
        device = self._faces.device
        schedules = [SLOT_SCHEDULES[slot % len(SLOT_SCHEDULES)] for slot in range(batch_size)]
        self._reset_probability, self._interval_s = torch.tensor(schedules, device=device).T
        self._parameters = renderer.draw_parameters(batch_size)
        self._frame_offsets = torch.arange(frame_count, device=device)
        self._frame_index = torch.zeros(batch_size, device=device)
        self._last_target: Tensor | None = None

    def render_batch(self) -> Batch:
        is_reset = torch.rand_like(self._frame_index) < self._reset_probability
        fresh = torch.rand_like(self._parameters)
        self._parameters.copy_(torch.where(is_reset[:, None], fresh, self._parameters))
        self._frame_index.mul_(~is_reset)
        frame_indices = self._frame_index[:, None] + self._frame_offsets
        self._frame_index.add_(len(self._frame_offsets))
        time_s = frame_indices * self._interval_s[:, None]
        clips = self._renderer.render_clips(self._parameters, time_s, self._faces)
        for clip in clips:  # a still keeps its first frame's noise too
            for slot in range(len(SLOT_SCHEDULES)):
                if SLOT_SCHEDULES[slot][1] == 0:
                    clip[1:, slot :: len(SLOT_SCHEDULES)] = clip[:1, slot :: len(SLOT_SCHEDULES)]

        if self._last_target is None:
            self._last_target = clips.target[0].clone()
        truths, last_target = [], self._last_target
        for offset, target in enumerate(clips.target):
            is_continued = (frame_indices[:, offset] > 0).float()[:, None, None, None]
            masks = clips.glare_mask[offset], clips.socket_mask[offset]
            truths.append(FrameTruth(target, target - last_target, *masks, is_continued))
            last_target = target
        self._last_target.copy_(last_target)
        return Batch(clips, truths)
