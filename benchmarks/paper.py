"""The `paper` preset's time per frame, with its U-Net skipped and run, and its drift.

    python -m benchmarks.paper

Times are the whole pipeline's, from a 2448 x 2048 colour mosaic to 720p.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median

import cv2

from benchmarks.quality import PLAIN, format_table
from benchmarks.scoring import measure_lens_psnr_db
from capture.frame import FPS, Frame
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES, SCREEN, Scene
from pipeline.options import Options, PaperOptions, Preset
from pipeline.pipeline import Pipeline

DRIFT_FRAMES = 1080
MOTION_PERIOD_FRAMES = 12 * FPS


def measure_frame_times_ms(frames: Sequence[Frame], paper: PaperOptions) -> list[str]:
    """Return the median wall and CPU time, without the first frame, which imports torch."""
    pipeline, wall_times_s, cpu_times_s = Pipeline(), [], []
    for frame in frames:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        if error := pipeline.process(frame, Options(Preset.PAPER, paper=paper)).error:
            raise error
        wall_times_s.append(time.perf_counter() - wall_s)
        cpu_times_s.append(time.process_time() - cpu_s)
    return [f"{1000 * median(times[1:]):.1f}" for times in (wall_times_s, cpu_times_s)]


def measure_drift() -> list[list[str]]:
    """Return the mean lens PSNR for each period of the head's motion, with a constant screen."""
    pipeline, options = Pipeline(), replace(PLAIN, preset=Preset.PAPER)
    sequence = film(Scene((replace(SCREEN, page_s=float("inf")),)), DRIFT_FRAMES)
    psnrs_db = [
        measure_lens_psnr_db(pipeline.process(simulated.frame, options).image, simulated)
        for simulated in sequence
    ]
    return [
        [
            f"{start} to {start + MOTION_PERIOD_FRAMES - 1}",
            f"{fmean(psnrs_db[start:][:MOTION_PERIOD_FRAMES]):.2f}",
        ]
        for start in range(0, DRIFT_FRAMES, MOTION_PERIOD_FRAMES)
    ]


def main() -> None:
    cv2.setNumThreads(1)
    sequence = film(SCENES["screen"].worn(size=0.135), 60, Camera(size_wh=(1224, 1024)))
    frames = [simulated.frame for simulated in sequence]
    rows = [
        ["skipped", *measure_frame_times_ms(frames, PaperOptions())],
        ["run", *measure_frame_times_ms(frames[:4], PaperOptions(run_unet=True))],
    ]
    print(format_table(["U-Net", "Wall time, ms", "CPU time, ms"], rows))
    print(format_table(["Frames", "PSNR in the lenses, dB"], measure_drift()))


if __name__ == "__main__":
    main()
