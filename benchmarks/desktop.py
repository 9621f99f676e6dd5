"""The tray app on the demo and the default preset, measured from outside, on an Xvfb screen.

    python -m benchmarks.desktop

Needs Debian's xvfb, openbox, trayer, xdotool and iproute2. Frames are counted as the screen's
pixels change. Memory is the proportional set size (PSS) summed over the app's processes, so a page
that they share counts once; run nothing else from the same environment meanwhile.
"""

import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.desktop import Desktop, contains_video
from tests.support.waiting import wait_until

LAUNCH_COUNT = 5
SETTLE_S = 20  # long enough to profile the presets
MEASURE_S = 15
POLL_INTERVAL_S = 0.004


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Desktop(Path(home)) as desktop:
        desktop.start_tray()
        launch_times_s = []
        for launch_index in range(LAUNCH_COUNT):
            app, seconds = launch_app(desktop)
            launch_times_s.append(seconds)
            if launch_index < LAUNCH_COUNT - 1:
                desktop.run_cli("set", "welcomed", "on")
                desktop.run_cli("quit")
                app.wait()
        median_s, worst_s = statistics.median(launch_times_s), max(launch_times_s)
        print(f"launch to first frame on screen: {median_s:.2f} s (worst {worst_s:.2f} s)")
        print(f"peak memory in the first {SETTLE_S} s: {measure_peak_memory_mb(app):.0f} MB")
        report_usage("preview open", desktop, app)
        desktop.run_xdotool("key", "ctrl+w")
        time.sleep(5)
        report_usage("in the tray", desktop, app)


def launch_app(desktop: Desktop) -> tuple[psutil.Process, float]:
    """Start the app. Return its process, and the seconds until its preview shows video."""
    patch = desktop.get_preview_patch()
    wait_until(lambda: not contains_video(patch))
    start_s = time.monotonic()
    app = desktop.start_app("--source", "demo", "--output", "none")
    wait_until(lambda: contains_video(patch), interval_s=0.01)
    return psutil.Process(app.pid), time.monotonic() - start_s


def report_usage(title: str, desktop: Desktop, app: psutil.Process) -> None:
    start_s, start_cpu_s = time.monotonic(), get_cpu_time_s(app)
    patch, previous_pixels, frame_count = desktop.get_preview_patch(), b"", -1
    while time.monotonic() - start_s < MEASURE_S:
        frame_count += (pixels := patch.tobytes()) != previous_pixels
        previous_pixels = pixels
        time.sleep(POLL_INTERVAL_S)
    cores = (get_cpu_time_s(app) - start_cpu_s) / MEASURE_S
    print(
        f"{title}: {frame_count / MEASURE_S:.1f} fps on screen, {cores:.1%} of a core, "
        f"{measure_memory_mb(app):.0f} MB in {len(get_process_tree(app))} processes, "
        f"preset {desktop.get_status()['preset_in_use']}"
    )


def get_process_tree(app: psutil.Process) -> list[psutil.Process]:
    return [app, *app.children(recursive=True)]


def get_cpu_time_s(app: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in get_process_tree(app))


def measure_memory_mb(app: psutil.Process) -> float:
    total = 0
    for process in get_process_tree(app):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def measure_peak_memory_mb(app: psutil.Process) -> float:
    samples_mb = []
    for _ in range(2 * SETTLE_S):
        samples_mb.append(measure_memory_mb(app))
        time.sleep(0.5)
    return max(samples_mb)


if __name__ == "__main__":
    main()
