from dataclasses import replace

import numpy as np
import pytest

from benchmarks.quality import PLAIN
from benchmarks.scoring import measure_lens_psnr_db
from pipeline.pdprior.live import LiveSeparator
from pipeline.pipeline import Pipeline


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_input_resets_separator_state(clip, monkeypatch):
    sequence, pipeline, separate = clip("screen", 3), Pipeline(), LiveSeparator.separate

    def separate_with_nan(self, crop, masks):
        crop.angles[1, :, 50, 60] = np.nan
        return separate(self, crop, masks)

    pipeline.process(sequence[0].frame, PLAIN)
    with monkeypatch.context() as patched:
        patched.setattr(LiveSeparator, "separate", separate_with_nan)
        result = pipeline.process(sequence[1].frame, replace(PLAIN, before=True))
    assert measure_lens_psnr_db(result.image, sequence[1]) >= measure_lens_psnr_db(
        result.before, sequence[1]
    )
    assert measure_lens_psnr_db(pipeline.process(sequence[2].frame, PLAIN).image, sequence[2]) > 29
