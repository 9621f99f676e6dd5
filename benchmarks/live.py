"""The live engine's frame rate, drops, latency, CPU time and memory, with and without a reader.

    python -m benchmarks.live [--seconds 30] [--camera gentl|aravis]

The source is the demo, or with --camera the fake GigE camera, which needs root. The output is
`FakeVirtualCamera`, so the latency excludes a real device's conversion and copy. Memory is the
proportional set size of the app's processes, including this script.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil

from app.live.engine import LiveEngine
from tests.support.fake_virtual_camera import FakeVirtualCamera
from tests.support.waiting import wait_until

SETTLE_S = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=int, default=30, choices=range(1, 60), metavar="1..59")
    parser.add_argument("--camera", choices=["gentl", "aravis"])
    arguments = parser.parse_args()
    with start_engine(arguments.camera) as (engine, virtual_camera, _):
        wait_until(lambda: engine.status.device)
        time.sleep(SETTLE_S)
        print(f"no reader: {measure_usage(arguments.seconds)}")

        start_s = time.monotonic()
        virtual_camera.set_reading()
        wait_until(lambda: engine.status.frames)
        print(f"from a reader's arrival to its first frame: {time.monotonic() - start_s:.2f} s")
        time.sleep(SETTLE_S)
        report_streaming(engine, arguments.seconds)
        engine.update_settings(step_down=False)
        for change in [{"preset": "best"}, {"preset": "paper"}, {"source": "demo", "mains_hz": 50}]:
            if change != {"preset": "paper"} or find_spec("torch"):
                report_settings_change(engine, virtual_camera, change)

        start_s = time.monotonic()
        virtual_camera.set_reading(False)
        wait_until(lambda: len(multiprocessing.active_children()) == 1)
        print(f"from the reader's exit to the camera's closing: {time.monotonic() - start_s:.2f} s")


@contextmanager
def start_engine(driver: str | None):
    """Yield an engine with temporary settings, its `FakeVirtualCamera`, and a `FakeCamera`.

    If `driver` is None, the source is the demo and the camera is None.
    """
    with ExitStack() as stack:
        home = os.environ["PDPRIOR_CAM_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        camera, virtual_camera = None, FakeVirtualCamera(Path(home))
        if driver:
            from tests.support.fake_camera import FakeCamera, isolate_with_driver

            stack.enter_context(isolate_with_driver(driver, "root"))
            camera = stack.enter_context(FakeCamera())
        engine = LiveEngine({"source": camera.id if camera else "demo"}, open_device=virtual_camera)
        yield stack.enter_context(engine), virtual_camera, camera


def get_process_tree() -> list[psutil.Process]:
    return [psutil.Process(), *(psutil.Process(p.pid) for p in multiprocessing.active_children())]


def measure_memory_mb() -> float:
    return sum(process.memory_full_info().pss for process in get_process_tree()) / 1e6


def measure_usage(seconds: float) -> str:
    processes = get_process_tree()
    before_s = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(seconds)
    cores = (sum(sum(process.cpu_times()[:2]) for process in processes) - before_s) / seconds
    return f"{cores:.1%} of a core, {measure_memory_mb():.0f} MB"


def get_latency_samples(engine: LiveEngine, since_s: float) -> np.ndarray:
    """Return (2, frames): each frame's output time in seconds, and its latency in milliseconds."""
    return np.array(
        [sample for sample in engine.stats.latency_samples.copy() if sample[0] > since_s]
    ).T


def report_streaming(engine: LiveEngine, seconds: float) -> None:
    start_s, dropped_count = time.monotonic(), engine.status.lost
    usage = measure_usage(seconds)
    times_s, delays_ms = get_latency_samples(engine, start_s)
    dropped_count = engine.status.lost - dropped_count
    print(f"in a call, on {engine.status.preset}: {usage}")
    dropped_fraction = dropped_count / (len(times_s) + dropped_count)
    print(f"  {1 / np.diff(times_s).mean():.2f} fps, {dropped_fraction:.2%} dropped")
    median, p95, p99 = np.percentile(delays_ms, [50, 95, 99])
    print(f"  capture-to-output latency: median {median:.1f}, 95th {p95:.1f}, 99th {p99:.1f} ms")


def report_settings_change(
    engine: LiveEngine, virtual_camera: FakeVirtualCamera, change: dict
) -> None:
    start_s = time.monotonic()
    engine.update_settings(**change)
    if "preset" in change:
        wait_until(lambda: engine.status.preset == change["preset"], timeout_s=300, interval_s=0.1)
    switch_time_s = time.monotonic() - start_s
    time.sleep(SETTLE_S)
    max_video_gap_s = np.diff(get_latency_samples(engine, start_s - 0.1)[0]).max()
    max_frame_gap_s = np.diff(
        [sent.time_s for sent in virtual_camera.get_sent_frames(start_s - 0.1)]
    ).max()
    print(
        f"{change}{f' after {switch_time_s:.1f} s' * ('preset' in change)}: "
        f"longest gap between new frames {1000 * max_video_gap_s:.0f} ms, "
        f"and between any frames {1000 * max_frame_gap_s:.0f} ms"
    )


if __name__ == "__main__":
    main()
