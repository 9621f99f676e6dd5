import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.live.output.worker import BACKGROUND_RGB, render_placeholder


@given(st.text(st.characters()), st.sampled_from([(2, 2), (160, 90), (90, 160)]))
def test_placeholder_has_requested_size_for_any_text(message, size_wh):
    image = render_placeholder(message + "\udcff", size_wh)
    assert (image.shape, image.dtype) == ((*size_wh[::-1], 3), np.uint8)


def test_long_placeholder_text_stays_within_margins():
    text_mask = (
        render_placeholder("The camera is not connected. " * 30, (1280, 720)) != BACKGROUND_RGB
    ).any(2)
    assert text_mask[100:-100, 200:-200].sum() == text_mask.sum() > 0
