import random
from collections import Counter
from itertools import count, islice

import pytest
import torch

from training.clip_stream import Batch
from training.loss import FrameTruth
from training.network import pack_blocks
from training.replay import SEGMENT_STEPS, STREAM_COUNT, mirror_image, replay_batches
from training.synthesis.renderer import Clips


def test_segments_repeat_in_order_and_restart_their_clips():
    random.seed(0)
    indices, truths = count(), [FrameTruth(*torch.ones(5, 1, 1, 1, 1))] * 2

    def render_batch():
        return Batch(Clips(*torch.full((5, 1, 1, 1), next(indices))), truths)

    positions, step_count = Counter(), 300 * SEGMENT_STEPS
    for clips, (first, second), stream in islice(replay_batches(render_batch, 3), step_count):
        assert clips.radiance % SEGMENT_STEPS == positions[stream] % SEGMENT_STEPS
        assert first.is_continued == (positions[stream] % SEGMENT_STEPS > 0)
        assert second.is_continued == 1
        positions[stream] += 1
    assert len(positions) == STREAM_COUNT
    assert step_count / next(indices) == pytest.approx(3, rel=0.25)


def test_mirroring_a_packed_image_mirrors_its_pixels():
    image = torch.rand(2, 3, 4, 6)
    assert torch.equal(mirror_image(pack_blocks(image)), pack_blocks(image.flip(-1)))
    assert torch.equal(mirror_image(image), image.flip(-1))
