"""Time per frame: by stage in the pipeline, and through `process`, `run` and the tray.

    python -m benchmarks.speed [stages] [commands] [live] [polanalyser]

Each row changes one thing from the default: `balanced`, an 8-bit 2448 x 2048 colour mosaic with
one face, to 720p. `live` needs `unshare`, and `polanalyser` that package.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.quality import format_table
from capture.frame import Frame, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES, THREE_PEOPLE
from pipeline.options import Options, Preset
from pipeline.pipeline import Pipeline

COMMAND = [sys.executable, "-m", "app"]
FRAME_COUNT, ROUND_COUNT, LIVE_S = 240, 3, 8
STAGES = ("demosaic", "faces", "pdprior", "composite", "finish")
SENSOR_WH = (1224, 1024)


@dataclass(frozen=True)
class Case:
    preset: Preset = Preset.BALANCED
    camera: Camera = Camera(size_wh=SENSOR_WH)  # noqa: RUF009
    size_wh: tuple[int, int] = (1280, 720)
    face_count: int = 1
    has_intermittent_face: bool = False


CASES = {
    **{f"`{preset}`": Case(preset) for preset in Preset},
    "mono": Case(camera=Camera(Sensor.MONO, SENSOR_WH)),
    "12 bit": Case(camera=Camera(size_wh=SENSOR_WH, bits=12)),
    "poor light": Case(camera=Camera(size_wh=SENSOR_WH, full_well_e=600)),
    "to 640x360": Case(size_wh=(640, 360)),
    "to 1080p": Case(size_wh=(1920, 1080)),
    "webcam, 720p": Case(camera=Camera(Sensor.ORDINARY, (1280, 720))),
    "webcam, 1080p": Case(camera=Camera(Sensor.ORDINARY, (1920, 1080)), size_wh=(1920, 1080)),
    "no face": Case(face_count=0),
    "three faces": Case(face_count=3),
    "a face lost and found each second": Case(has_intermittent_face=True),
}


@cache
def render_loop(camera: Camera, face_count: int) -> list[Frame]:
    """Return 30 frames forwards and then backwards, which loop without a scene cut."""
    scene = SCENES["screen-and-window"].worn(size=0.12)
    wearers = {0: (), 1: scene.wearers, 3: tuple(replace(w, size=0.09) for w in THREE_PEOPLE)}
    frames = [
        simulated.frame
        for simulated in film(replace(scene, wearers=wearers[face_count]), 30, camera)
    ]
    return frames + frames[::-1]


def get_case_frames(case: Case, count: int = FRAME_COUNT) -> list[Frame]:
    frames = list(islice(cycle(render_loop(case.camera, case.face_count)), count))
    empty_frame = render_loop(case.camera, 0)[0] if case.has_intermittent_face else None
    return [
        empty_frame if empty_frame and index % 30 > 19 else frame
        for index, frame in enumerate(frames)
    ]


def measure_stage_times_ms(case: Case) -> list[list[float]]:
    """Return each frame's stage times, except for the first, which runs a full face search."""
    pipeline, options = Pipeline(), Options(case.preset, size_wh=case.size_wh)
    laps = [pipeline.process(frame, options).stages_ms for frame in get_case_frames(case)][1:]
    return [[lap[stage] for stage in STAGES] for lap in laps]


def benchmark_stages() -> str:
    """Tabulate each frame's median over interleaved rounds, as a shared machine's speed varies."""
    rounds = [[measure_stage_times_ms(case) for case in CASES.values()] for _ in range(ROUND_COUNT)]
    rows = []
    for name, times_ms in zip(CASES, np.median(rounds, axis=0), strict=True):
        statistics_ms = [*times_ms.mean(0), *np.percentile(times_ms.sum(1), [50, 99])]
        rows.append([name, *(f"{ms:.1f}" for ms in statistics_ms)])
    return format_table(["CPU, ms", *STAGES, "median frame", "99th percentile"], rows)


def time_command(*arguments: object) -> tuple[float, float]:
    """Return a command's wall time in seconds, and its mean CPU load in cores."""
    before = os.times()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    _, _, user_s, system_s, wall_s = np.subtract(os.times(), before)
    return wall_s, (user_s + system_s) / wall_s


def benchmark_commands() -> str:
    with tempfile.TemporaryDirectory() as directory:
        still, stack = Path(directory, "in.png"), Path(directory, "in.npy")
        cv2.imwrite(str(still), get_case_frames(Case())[0].pixels)
        np.save(stack, [frame.pixels for frame in get_case_frames(Case())])
        rows = [["`--help`", f"{time_command('--help')[0]:.2f} s", "", ""]]
        for preset in Preset:
            still_s, _ = time_command(
                "process", still, Path(directory, "out.png"), "--preset", preset
            )
            clip_timings = [
                time_command("process", stack, Path(directory, name), "--preset", preset)
                for name in ("out.mp4", "out.npy")
            ]
            rates = [
                f"{FRAME_COUNT / wall_s:.0f} fps, {cores:.1f} cores"
                for wall_s, cores in clip_timings
            ]
            rows.append([f"`process`, `{preset}`", f"{still_s:.2f} s", *rates])
    return format_table(
        ["With start-up", "One still", f"{FRAME_COUNT} frames to MP4", "To .npy"], rows
    )


def measure_running_app(arguments: list[str], preset: Preset) -> list[str]:
    """Return the preset, fps, latency and CPU load of the app on the demo, without a network."""

    def run_cli(*cli_arguments: str) -> str:
        return subprocess.run([*COMMAND, *cli_arguments], capture_output=True, text=True).stdout

    def get_cpu_time_s() -> float:
        processes = [app, *app.children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    source = ["--source", "demo", "--output", "none"]
    with psutil.Popen(["unshare", "-cn", *COMMAND, *arguments, *source]) as app:
        try:
            while not run_cli("status"):
                time.sleep(0.2)
            run_cli("set", "preset", preset)
            time.sleep(LIVE_S)
            before_s = get_cpu_time_s()
            time.sleep(LIVE_S)
            cores, status = (
                (get_cpu_time_s() - before_s) / LIVE_S,
                json.loads(run_cli("status", "--json")),
            )
        finally:
            run_cli("quit")
    return [
        f"`{status['preset']}`",
        *(f"{status[key]:.1f}" for key in ("fps", "delay_ms")),
        f"{cores:.2f}",
    ]


def benchmark_live() -> str:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(PDPRIOR_CAM_HOME=home, QT_QPA_PLATFORM="offscreen")
        apps = {"`run`": ["run"], "tray, with the preview": []}
        rows = [
            [name, *measure_running_app(cli_arguments, preset)]
            for name, cli_arguments in apps.items()
            for preset in Preset
        ]
    return format_table(["", "Preset in use", "fps", "Delay, ms", "Cores, demo included"], rows)


def benchmark_polanalyser() -> str:
    import polanalyser as pa

    def compute_dolp(frame: Frame) -> None:
        angles = pa.demosaicing(frame.pixels, pa.COLOR_PolarRGB)
        pa.cvtStokesToDoLP(pa.calcStokes(angles, np.radians([0, 45, 90, 135])))

    def measure_median_ms(process_frame) -> str:
        times_s = [time.process_time()]
        for frame in get_case_frames(Case(), 15):
            process_frame(frame)
            times_s.append(time.process_time())
        return f"{1000 * np.median(np.diff(times_s)):.1f}"

    pipeline = Pipeline()
    rows = [
        [
            "`balanced`, the whole frame",
            measure_median_ms(lambda frame: pipeline.process(frame, Options())),
        ],
        ["polanalyser's demosaic, Stokes vector and DoLP alone", measure_median_ms(compute_dolp)],
    ]
    return format_table(["", "CPU, ms"], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    benchmarks = {
        "stages": benchmark_stages,
        "commands": benchmark_commands,
        "live": benchmark_live,
        "polanalyser": benchmark_polanalyser,
    }
    for name in sys.argv[1:] or ["stages", "commands", "live"]:
        print(benchmarks[name](), flush=True)
