import pytest
import torch
from torch.nn import functional

from pipeline.pdprior.learned_prior_grid import PRIOR_SIZE_WH
from training.network import CUE_CHANNELS, PACKED_CHANNELS, encode_radiance
from training.synthesis import renderer as renderer_module
from training.synthesis.head import compute_head_geometry
from training.synthesis.renderer import count_webcam_clips

BATCH_SIZE, FRAME_COUNT = 8, 2
TIME_S = torch.arange(FRAME_COUNT).tile(BATCH_SIZE, 1) / 30


def render_seeded_clips(renderer, seed):
    torch.manual_seed(seed)
    parameters = renderer.draw_parameters(BATCH_SIZE)
    return renderer.render_clips(parameters, TIME_S, renderer.select_faces(is_validation=False))


@pytest.mark.parametrize("seed", range(2))
def test_clips_are_finite_and_in_range(renderer, seed):
    clips = render_seeded_clips(renderer, seed)
    columns, rows = PRIOR_SIZE_WH
    channel_counts = PACKED_CHANNELS, CUE_CHANNELS, PACKED_CHANNELS, 1, 1
    for clip, channel_count in zip(clips, channel_counts, strict=True):
        assert clip.shape == (FRAME_COUNT, BATCH_SIZE, channel_count, rows // 2, columns // 2)
        assert clip.isfinite().all()
        assert clip.min() >= 0
    assert clips.glare_mask.max() == clips.socket_mask.max() == 1
    assert not clips.cues[:, : count_webcam_clips(BATCH_SIZE), :3].any()


def test_clips_depend_only_on_the_seed(renderer):
    first, repeated, other = (render_seeded_clips(renderer, seed) for seed in (1, 1, 2))
    assert all(map(torch.equal, first, repeated, strict=True))
    assert not torch.equal(first.radiance, other.radiance)


def test_target_equals_input_without_glare(renderer, monkeypatch):
    monkeypatch.setattr(renderer_module, "GLARE_PROBABILITY", 0)
    clips = render_seeded_clips(renderer, 0)
    assert not clips.glare_mask.any()
    torch.testing.assert_close(clips.target, encode_radiance(clips.radiance))


@pytest.mark.parametrize("seed", range(2))
def test_target_differs_from_input_only_near_lenses(renderer, monkeypatch, seed):
    heads = []

    def record_head_geometry(*arguments):
        heads.append(compute_head_geometry(*arguments))
        return heads[-1]

    monkeypatch.setattr(renderer_module, "compute_head_geometry", record_head_geometry)
    clips = render_seeded_clips(renderer, seed)
    (head,) = heads
    near_lenses = ((head.lens_distance < 5) * head.has_lenses)[:, 0].transpose(0, 1)
    is_far = functional.max_pool2d(near_lenses, 2) == 0
    excess = (encode_radiance(clips.radiance) - clips.target).transpose(2, -1).transpose(2, 3)
    glare_mask = clips.glare_mask[:, :, 0]

    assert is_far.float().mean() > 0.1
    assert not glare_mask[is_far].any()
    assert excess[is_far].abs().max() < 1e-6
    assert excess[glare_mask == 1].mean() > 0.02
