"""`run`: the live engine without a window."""

import logging
import math
import signal
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from app import settings, upgrade
from app.commands.options import (
    add_image_options,
    add_input_options,
    add_paper_options,
    create_enum_choice,
)
from app.settings import format_size
from capture.frame import Encoding, InputError, Sensor
from capture.sources import check_source_exists, is_file_source
from pipeline.options import PaperOptions, Preset, Prior
from ui.contract import CameraState, Output, Request, State, Status

if TYPE_CHECKING:
    from app.live.engine import LiveEngine

POLL_INTERVAL_S = 0.1
CAMERA_DISABLED_MESSAGE = "The camera is switched off: run `pdprior-cam set camera_enabled on`."


@click.command("run")
@click.option("--source", help="auto, demo, a camera's name or id, or a file or directory to loop.")
@click.option(
    "--output", type=create_enum_choice(Output), help="The virtual camera; none discards frames."
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
@click.option("--always-on", is_flag=True, help="Keep the camera open although no app is reading.")
@click.option("--keep-preset", is_flag=True, help="Under load, drop frames rather than step down.")
@add_image_options
@add_input_options
@add_paper_options
def run_command(
    source: str | None,
    output: Output | None,
    seconds: float | None,
    always_on: bool,
    keep_preset: bool,
    preset: Preset | None,
    prior: Prior | None,
    strength: float | None,
    size_wh: tuple[int, int] | None,
    sensor: Sensor | None,
    encoding: Encoding | None,
    paper: PaperOptions,
) -> None:
    """Feed the camera "PDPrior Cam", with no window.

    Options apply to this run only. Omitted ones take their value from the saved settings.

    \b
    Examples:
      pdprior-cam run --source demo
      pdprior-cam run --source frames/ --output none --seconds 10
    """
    from app import control, log
    from app.live.engine import LiveEngine

    check_source_exists(source or "auto")
    overrides = {
        "source": source,
        "output": output,
        "always_on": True if always_on or output is Output.NONE else None,
        "step_down": False if keep_preset else None,
        "preset": preset,
        "prior": prior,
        "strength": strength,
        "size": size_wh and format_size(size_wh),
        "sensor": sensor,
    }
    # Not a threading.Event: a signal handler that takes its lock can deadlock.
    stop_requests: list[object] = []

    def handle_request(request: Request) -> None:
        if request is Request.SHOW:
            raise InputError("PDPrior Cam is running with no window: `pdprior-cam quit` ends it.")
        stop_requests.append(request)

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda signal_number, _: stop_requests.append(signal_number))
    upgrade_watcher = upgrade.UpgradeWatcher()
    with control.SingleInstanceServer(has_output=output is not Output.NONE) as server:
        if not server.has_slot:
            raise InputError("PDPrior Cam is already running: `pdprior-cam quit` ends it.")
        log.start_file_logging()
        _print_settings_warnings()
        with LiveEngine(overrides, encoding=encoding, paper=paper, assumes_reader=True) as engine:
            server.start_serving(engine, handle_request)
            deadline_s = time.monotonic() + (seconds or math.inf)

            def should_stop() -> bool:
                should_restart = seconds is None and upgrade_watcher.should_restart(engine.status)
                return should_restart or bool(stop_requests) or time.monotonic() >= deadline_s

            status = _monitor_engine(engine, should_stop)
    if not stop_requests and seconds is None:
        upgrade.restart_app(sys.argv[1:])
    if not stop_requests and not status.frames and (error_messages := _get_error_messages(status)):
        raise InputError(error_messages[0])
    click.echo(_format_summary(status))


def _monitor_engine(engine: LiveEngine, should_stop: Callable[[], bool]) -> Status:
    """Print a line at each change of state until `should_stop()`, and return the last status."""
    previous_line = ""
    while not should_stop():
        time.sleep(POLL_INTERVAL_S)
        status = engine.status
        if status.source_problem and not status.frames and is_file_source(engine.settings.source):
            raise InputError(status.source_problem)  # only a camera is waited for
        if (line := _format_status(status).rstrip()) and line != previous_line:
            click.echo(previous_line := line, err=True)
    return engine.status


def _get_error_messages(status: Status) -> list[str]:
    disabled_message = CAMERA_DISABLED_MESSAGE if status.camera is CameraState.DISABLED else ""
    return list(filter(None, (disabled_message, status.source_problem, status.output_problem)))


def _format_status(status: Status) -> str:
    if error_messages := _get_error_messages(status):
        return "\n".join(error_messages)
    if status.source:
        preset = status.preset if status.removing else "unprocessed"
        destination = f'"{status.device}"' if status.device else "no output"
        notes = " ".join(filter(None, (status.preset_note, status.prior_note)))
        return f"Live: {status.source} to {destination}, {status.size}, {preset}. {notes}"
    if status.camera is CameraState.STOPPED:
        return "Paused: the camera is off until the screen is unlocked."
    if status.device and status.state is State.IDLE:
        return f'Ready: choose "{status.device}" in your meeting app.'
    return ""


def _format_summary(status: Status) -> str:
    line = f"{status.frames} frames sent, {status.lost} lost"
    if status.fps:
        line += f"; at the end {status.fps:.1f} fps with {status.delay_ms:.1f} ms of delay"
    return f"{line}."


def _print_settings_warnings() -> None:
    """Print the settings' warnings to stderr, since `_format_status` omits them."""
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.levelno == logging.WARNING)
    settings.log.addHandler(handler)
