"""Runs all checks in the order of the frame path: camera, processing speed, virtual camera."""

import sys
from collections.abc import Iterator

from app.doctor import cameras
from app.doctor.finding import Finding, Verdict
from app.live.config import EngineConfig
from app.live.output.backends import get_virtual_camera_name
from app.live.subprocess_tasks import iterate_job_results, profile_presets
from app.settings import parse_output_size
from capture.frame import FPS
from pipeline.options import Preset
from ui.contract import FRAME_BUDGET_MS, Output, Settings

if sys.platform == "win32":
    from app.doctor import windows as platform_checks
elif sys.platform == "darwin":
    from app.doctor import macos as platform_checks
else:
    from app.doctor.linux import checks as platform_checks


def run_checks(settings: Settings) -> Iterator[Finding]:
    """Run every check, read-only. This takes seconds and broadcasts for camera discovery."""
    yield from check_camera_drivers()
    yield cameras.check_source(EngineConfig(settings).build_source_specs()[0])
    if not settings.camera_enabled:
        fix = "Run `pdprior-cam set camera_enabled on`."
        yield Finding("Camera switch", Verdict.FAULT, "The camera is switched off.", fix)
    yield from cameras.check_mtu()
    yield check_speed(settings)
    yield from check_virtual_camera(settings.output)
    yield from platform_checks.check_environment()


def check_camera_drivers() -> list[Finding]:
    """Check the camera drivers. This is fast and sends no network traffic."""
    return [cameras.check_drivers()]


def check_virtual_camera(output: Output) -> list[Finding]:
    """Check the virtual camera for `output`. This is fast and sends no network traffic."""
    if output is Output.NONE:
        fix = "Run `pdprior-cam set output auto`."
        return [Finding("Virtual camera", Verdict.FAULT, "The output is set to none.", fix)]
    return list(platform_checks.check_virtual_camera(get_virtual_camera_name(output)))


def check_speed(settings: Settings) -> Finding:
    """Profile the presets up to `settings.preset` on the demo, with its size and prior."""
    frame_time_ms: dict[Preset, float] = {}
    size_wh = parse_output_size(settings.size)
    for measured_ms in iterate_job_results(profile_presets, size_wh, settings.prior):
        frame_time_ms |= measured_ms
        if settings.preset in frame_time_ms:
            break
    return evaluate_frame_times(settings.preset, frame_time_ms)


def evaluate_frame_times(preset: Preset, frame_time_ms: dict[Preset, float]) -> Finding:
    """Compare the frame time of `preset` with the engine's step-down threshold.

    `frame_time_ms` is ordered from the fastest preset up to `preset`, and never contains `paper`.
    """
    if not frame_time_ms:
        detail = "Glare removal did not finish on the demo, so a call may get unprocessed video."
        return Finding("Speed", Verdict.WARNING, detail, "Close other programs, or install again.")
    timings = ", ".join(f"{name} {ms:.0f} ms" for name, ms in frame_time_ms.items())
    detail = f"A frame takes: {timings}. The limit at {FPS} fps is {FRAME_BUDGET_MS:.0f} ms."
    presets_in_budget = [name for name, ms in frame_time_ms.items() if ms <= FRAME_BUDGET_MS]
    if preset in presets_in_budget:
        return Finding("Speed", Verdict.OK, detail)
    setting = f"preset {presets_in_budget[-1]}" if presets_in_budget else "size 640x360"
    return Finding("Speed", Verdict.WARNING, detail, f"Run `pdprior-cam set {setting}`.")
