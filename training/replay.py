"""Reuses rendered clips. On a CPU, rendering a batch costs more than training on it."""

import random
from collections import deque
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from training.clip_stream import Batch
from training.loss import FrameTruth
from training.network import PACKED_CHANNELS
from training.synthesis.renderer import Clips

SEGMENT_STEPS = 20  # consecutive batches that are replayed together, so that clips continue
SEGMENT_COUNT = 30  # the cache's size: 9 GB at 16 frames a batch
STREAM_COUNT = 12  # segments are interleaved, so that consecutive steps see unrelated clips


def replay_batches(render_batch: Callable[[], Batch], use_count: int) -> Iterator[Batch]:
    """Yield batches without end, each `use_count` times on average, and half of them mirrored."""
    segments: deque[list[Batch]] = deque(maxlen=SEGMENT_COUNT)

    def play_segments(stream_index: int) -> Iterator[Batch]:
        while True:
            if len(segments) < STREAM_COUNT or random.random() < 1 / use_count:
                segments.append(segment := [render_batch() for _ in range(SEGMENT_STEPS)])
            else:
                segment = random.choice(segments)
            is_mirrored = random.random() < 0.5
            for index, (clips, (first, *others), _) in enumerate(segment):
                truths = [first._replace(is_continued=first.is_continued * (index > 0)), *others]
                if is_mirrored:
                    clips = Clips(*map(mirror_image, clips))
                    truths = [FrameTruth(*map(mirror_image, truth)) for truth in truths]
                yield Batch(clips, truths, stream_index)

    streams = [play_segments(index) for index in range(STREAM_COUNT)]
    while True:
        yield next(random.choice(streams))


def mirror_image(image: Tensor) -> Tensor:
    """Flip (..., channel, row, column) horizontally, within the blocks too if it is packed."""
    if image.shape[-3] != PACKED_CHANNELS:
        return image.flip(-1)
    return torch.unflatten(image, -3, (2, 2, 3)).flip(-4, -1).flatten(-5, -3)
