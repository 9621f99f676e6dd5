from dataclasses import replace

import numpy as np
import pytest

from benchmarks.quality import PLAIN
from capture import srgb
from pipeline.options import Prior, Region
from pipeline.pipeline import Pipeline

UNTRAINED = replace(PLAIN, prior=Prior.UNTRAINED)


@pytest.mark.parametrize(
    ("scene_name", "options", "expected_count"),
    [
        ("no-glare", UNTRAINED, 0),
        ("screen", replace(UNTRAINED, strength=0), 0),
        ("screen", UNTRAINED, 1),
        ("screen", replace(UNTRAINED, region=Region.FRAME), 1),
        ("three-people", UNTRAINED, 3),
    ],
)
def test_glare_face_count(clip, scene_name, options, expected_count):
    deferred = Pipeline().process_deferred(clip(scene_name, 1)[0].frame, options)
    assert deferred.faces
    assert deferred.glare_face_count == deferred.render_result().glare_face_count == expected_count


def test_removed_radiance_is_difference_of_before_and_after(clip):
    options = replace(UNTRAINED, before=True, removed_radiance=True)
    result = Pipeline().process(clip("screen", 1)[0].frame, options)
    expected = srgb.decode_gamma(result.before / 255) - srgb.decode_gamma(result.image / 255)
    assert expected.max() > 0.05
    (patch,) = result.removed_radiance
    assert np.allclose(patch.compute_removed_radiance(), expected[patch.roi.slices], atol=0.01)
    assert np.count_nonzero(expected[patch.roi.slices]) == np.count_nonzero(expected)
