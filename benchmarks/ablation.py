"""The contribution of each part of the method: `balanced` without it, on the project's simulator.

python -m benchmarks.ablation
"""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.quality import FRAME_COUNT, PLAIN, format_table, run_pipeline
from benchmarks.scoring import score_video
from capture.frame import Sensor
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline import regions
from pipeline.options import PRESET_CONFIGS, Preset, Prior
from pipeline.pdprior import guidance
from pipeline.pdprior.learned_prior import LearnedPrior
from pipeline.pdprior.live import LiveSeparator
from pipeline.regions import create_learned_prior

SCENE_NAMES = (
    *("screen", "crossed-screens", "window", "lamp"),
    *("screen-and-window", "ring-light", "dim-room", "blown-out"),
)
SEPARATE = LiveSeparator.separate


def separate_without_reuse(_, crop, masks):
    config = PRESET_CONFIGS[Preset.BALANCED]
    separator = LiveSeparator(
        config, partial(create_learned_prior, config, Sensor.COLOUR), is_mid_stream=False
    )
    return SEPARATE(separator, crop, masks)


def separate_without_polarization(separator, crop, masks):
    return SEPARATE(separator, replace(crop, angles=None), masks)


@contextmanager
def remove_polarization():
    with (
        patch.object(LiveSeparator, "separate", separate_without_polarization),
        patch.object(regions, "CombinedPrior", lambda _: LearnedPrior(0)),
    ):
        yield


VARIANTS = {
    "`balanced`": (PLAIN, nullcontext()),
    "No network: `--prior untrained`": (replace(PLAIN, prior=Prior.UNTRAINED), nullcontext()),
    "No guidance: the mean of the four angles alone": (
        PLAIN,
        remove_polarization(),
    ),
    "No fit of `rho`": (PLAIN, patch.object(guidance, "MEASUREMENT_WEIGHT", 0)),
    "No reuse: every frame is a photo": (
        PLAIN,
        patch.object(LiveSeparator, "separate", separate_without_reuse),
    ),
}


def main() -> None:
    cv2.setNumThreads(1)
    sequences = [list(film(SCENES[name], FRAME_COUNT)) for name in SCENE_NAMES]
    rows = []
    for name, (options, context) in VARIANTS.items():
        with context:
            scores = [score_video(run_pipeline(frames, options), frames) for frames in sequences]
        psnr_db, flicker = np.mean([(score.psnr_db, score.flicker) for score in scores], axis=0)
        rows.append([name, f"{psnr_db:.1f}", f"{flicker:.2f}"])
    print(format_table(["", "PSNR, dB", "Flicker"], rows))


if __name__ == "__main__":
    main()
