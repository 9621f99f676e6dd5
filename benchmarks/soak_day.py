"""The soak test's "day" half: hours of frames, unthrottled, as light fades and glasses change.

After each simulated minute, the output is compared with that of a new pipeline. The simulator
cannot remove the glasses, so the no-glare scene substitutes for that.
"""

import ctypes
from dataclasses import replace

import cv2
import numpy as np
import psutil

from benchmarks.scoring import measure_lens_psnr_db
from benchmarks.soak_limits import MAX_COLOUR_DRIFT, MAX_MEMORY_GROWTH, SETTLE_S
from capture.simulator.film import SimulatedFrame, film
from capture.simulator.scenes import SCENES
from pipeline.options import Options
from pipeline.pipeline import Pipeline

SCENE_NAMES = ("screen", "coated", "no-glare", "polycarbonate", "back-surface")
FINAL_LIGHT_LEVEL = 0.08  # relative to the initial level


def run_day_soak(hours: float) -> dict[str, bool]:
    cv2.setNumThreads(1)
    minute_count, long_running_pipeline, rows = max(round(60 * hours), 2), Pipeline(), []
    for minute in range(minute_count):
        drift, lenses_db, face_count, error_count = compare_with_new_pipeline(
            long_running_pipeline, render_minute(minute, minute_count), 60.0 * minute
        )
        memory = measure_private_memory_mb()
        rows.append((memory, drift, face_count, error_count))
        print(
            f"minute {minute + 1:3}  {memory:.1f} MB; against a new pipeline: colour "
            f"{drift:.1f} grey levels, lenses {lenses_db:.1f} dB",
            flush=True,
        )
    memory, drift, face_count, error_count = np.transpose(rows)
    early_mb, late_mb = memory[: len(memory) // 2].max(), memory[len(memory) // 2 :].max()
    memory_limit_mb, max_drift = (1 + MAX_MEMORY_GROWTH) * early_mb, drift.max()
    is_tracked = face_count == 1
    return {
        f"day: memory {early_mb:.0f} to {late_mb:.0f} MB": late_mb <= memory_limit_mb,
        f"day: colour drifted at most {max_drift:.1f} grey levels": max_drift <= MAX_COLOUR_DRIFT,
        f"day: {error_count.sum():g} errors": not error_count.any(),
        f"day: one face tracked in {is_tracked.sum()} of {minute_count} minutes": is_tracked.all(),
    }


def measure_private_memory_mb() -> float:
    """Return RSS without shared library pages, whose eviction could hide a leak."""
    ctypes.CDLL(None).malloc_trim(0)  # release the simulator's freed memory
    memory = psutil.Process().memory_info()
    return (memory.rss - memory.shared) / 1e6


def compare_with_new_pipeline(
    long_running_pipeline: Pipeline, sequence: list[SimulatedFrame], start_s: float
) -> tuple[float, float, int, int]:
    """Process `sequence`, and compare the last output with that of a new pipeline.

    Returns the colour difference in grey levels, the lens PSNR in dB, the last frame's face count,
    and the number of frames with an error.
    """
    new_pipeline, options, error_count = Pipeline(), Options(size_wh=None), 0
    for index, simulated in enumerate(sequence):
        frame = replace(simulated.frame, time_s=start_s + index / 30)
        result = long_running_pipeline.process(frame, options)
        error_count += result.error is not None
        if index >= len(sequence) - 30 * SETTLE_S:
            reference = new_pipeline.process(frame, options).image
    drift = np.abs(np.subtract(cv2.mean(result.image), cv2.mean(reference))).max()
    lenses_db = measure_lens_psnr_db(result.image, replace(sequence[-1], truth=reference))
    return drift, lenses_db, len(result.faces), error_count


def render_minute(minute: int, minute_count: int) -> list[SimulatedFrame]:
    """Return one minute of frames: a 2 s sequence, played forwards and backwards 15 times."""
    scene = SCENES[SCENE_NAMES[minute % len(SCENE_NAMES)]]
    scene = replace(scene, light_level=FINAL_LIGHT_LEVEL ** (minute / (minute_count - 1)))
    sequence = list(film(scene, 60, seed=minute, start_s=60.0 * minute))
    return (sequence + sequence[::-1]) * 15
