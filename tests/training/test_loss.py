import torch
from hypothesis import given
from hypothesis import strategies as st

from training.loss import FrameTruth, compute_frame_loss


def create_truth(is_continued=1.0):
    target, last_target = torch.rand(2, 2, 12, 8, 8)
    glare_mask, socket_mask = torch.rand(2, 2, 1, 8, 8).round()
    continued = torch.full((2, 1, 1, 1), is_continued)
    return FrameTruth(target, target - last_target, glare_mask, socket_mask, continued), last_target


def compute_loss(transmission, previous, truth, opacity_sign=1):
    opacity_logit = opacity_sign * 8 * (2 * truth.glare_mask - 1)
    return compute_frame_loss(transmission, previous, opacity_logit, truth)


@given(st.integers(0, 1000), st.floats(1e-3, 1), st.sampled_from([0.0, 1.0]))
def test_loss_is_minimal_at_the_target(seed, amplitude, is_continued):
    torch.manual_seed(seed)
    truth, previous = create_truth(is_continued)
    minimum = compute_loss(truth.target, previous, truth)
    for error in (torch.randn_like(previous), 1, -1, -truth.target_change):
        assert (compute_loss(truth.target + amplitude * error, previous, truth) > minimum).all()


def test_wrong_opacity_raises_the_loss():
    truth, previous = create_truth()
    minimum = compute_loss(truth.target, previous, truth)
    assert (compute_loss(truth.target, previous, truth, opacity_sign=-1) > minimum).all()


def test_first_frame_loss_ignores_the_previous_estimate():
    truth, previous = create_truth(is_continued=0.0)
    estimate = truth.target + 0.1
    assert torch.equal(
        compute_loss(estimate, previous, truth), compute_loss(estimate, previous + 1, truth)
    )


def test_gradient_is_finite_at_the_target():
    truth, previous = create_truth()
    estimate = truth.target.clone().requires_grad_()
    compute_loss(estimate, previous, truth).sum().backward()
    assert estimate.grad.isfinite().all()
