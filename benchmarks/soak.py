"""A soak test of the live engine and then of the pipeline. It exits non-zero on a leak or drift.

    python -m benchmarks.soak [--minutes 30] [--hours 6]

The "call" half runs the engine on the fake camera, which needs root, and injects random failures
and setting changes. Each is reverted before the next measurement, so that measurements are
comparable. `paper` is excluded, because importing torch would look like a leak.

The "day" half is in soak_day.py.
"""

import argparse
import multiprocessing
import random
import sys
import time
from dataclasses import asdict, astuple, dataclass

import numpy as np

from benchmarks.live import get_process_tree, measure_memory_mb, start_engine
from benchmarks.soak_limits import MAX_COLOUR_DRIFT, MAX_MEMORY_GROWTH, SETTLE_S
from tests.support.waiting import wait_until
from ui.contract import Settings

WARM_UP_S = 60
MAX_DELAY_GROWTH = 0.25
CAMERA_FAILURES = ("unplugged", "busy", "stalled", "incomplete")
SETTING_CHANGES = (
    {"preset": "fast"},
    {"preset": "best"},
    {"strength": 0.4},
    {"enabled": False},
    {"zoom": 2.0, "pan_x": 0.5},
    {"brightness": 0.5, "warmth": -0.5},
    {"mains_hz": 50},
)


@dataclass(frozen=True)
class Measurement:
    memory_mb: float
    handles: int
    threads: int
    delay_ms: float
    red: float
    green: float
    blue: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=30, help="of the call; 0 skips it")
    parser.add_argument("--hours", type=float, default=6, help="of the day; 0 skips it")
    parser.add_argument("--camera", choices=["gentl", "aravis"], default="gentl")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    checks = {}
    if arguments.minutes:
        checks |= run_call_soak(arguments.minutes, arguments.camera, random.Random(arguments.seed))
    if arguments.hours:
        # Imported late, because the engine's spawned processes re-import this module.
        from benchmarks.soak_day import run_day_soak

        checks |= run_day_soak(arguments.hours)
    for description, has_passed in checks.items():
        print(f"{'ok  ' if has_passed else 'FAIL'} {description}")
    sys.exit(not all(checks.values()))


def run_call_soak(minutes: float, driver: str, rng: random.Random) -> dict[str, bool]:
    measurements = []
    with start_engine(driver) as (engine, virtual_camera, camera):
        virtual_camera.set_reading()
        wait_until(lambda: engine.status.frames)
        start_s = time.monotonic()
        while (elapsed_s := time.monotonic() - start_s) < 60 * minutes or len(measurements) < 2:
            event = inject_random_event(engine, virtual_camera, camera, rng)
            measurement = measure_steady_state(engine, virtual_camera)
            summary = "  ".join(
                f"{name} {value:.4g}" for name, value in asdict(measurement).items()
            )
            print(f"{elapsed_s:5.0f} s  {event:36} {summary}", flush=True)
            if elapsed_s >= WARM_UP_S:
                measurements.append(astuple(measurement))
    window_length = max(min(len(measurements) // 4, 10), 1)
    first, last = (
        Measurement(*np.median(part, 0))
        for part in (measurements[:window_length], measurements[-window_length:])
    )
    drift = np.abs(np.subtract(astuple(last), astuple(first))[-3:]).max()
    return {
        f"call: memory {first.memory_mb:.0f} to {last.memory_mb:.0f} MB": (
            last.memory_mb <= (1 + MAX_MEMORY_GROWTH) * first.memory_mb
        ),
        f"call: handles {first.handles:g} to {last.handles:g}": last.handles <= first.handles,
        f"call: threads {first.threads:g} to {last.threads:g}": last.threads <= first.threads,
        f"call: delay {first.delay_ms:.1f} to {last.delay_ms:.1f} ms": (
            last.delay_ms <= (1 + MAX_DELAY_GROWTH) * first.delay_ms
        ),
        f"call: colour drifted {drift:.1f} grey levels": drift <= MAX_COLOUR_DRIFT,
    }


def inject_random_event(engine, virtual_camera, camera, rng: random.Random) -> str:
    """Apply a random failure or setting change for 1 to 4 s, revert it, and return its name."""
    event = rng.choice(
        [*CAMERA_FAILURES, *SETTING_CHANGES, "capture", "output", "no reader", "preview"]
    )
    if isinstance(event, dict):
        engine.update_settings(**event)
    elif event in CAMERA_FAILURES:
        camera.set_conditions(failure=event)
    elif event in ("capture", "output"):
        next(child for child in multiprocessing.active_children() if child.name == event).kill()
        event = f"{event} killed"
    virtual_camera.set_reading(event != "no reader")
    engine.set_preview_visible(event == "preview")
    time.sleep(rng.uniform(1, 4))
    engine.update_settings(
        **{key: getattr(Settings(), key) for change in SETTING_CHANGES for key in change}
    )
    camera.set_conditions(failure=None)
    virtual_camera.set_reading()
    engine.set_preview_visible(False)
    return str(event)


def measure_steady_state(engine, virtual_camera) -> Measurement:
    frame_count = engine.status.frames
    wait_until(lambda: engine.status.frames > frame_count + 30 * SETTLE_S, interval_s=0.2)
    virtual_camera.clear_sent_frames()
    time.sleep(1)
    return Measurement(
        measure_memory_mb(),
        sum(process.num_fds() for process in get_process_tree()),
        sum(process.num_threads() for process in get_process_tree()),
        engine.status.delay_ms,
        *np.median([sent.colour for sent in virtual_camera.get_sent_frames()], axis=0),
    )


if __name__ == "__main__":
    main()
