"""The bare `pdprior-cam` command: runs the engine with the tray and the window.

Qt and the engine are imported late, so that a second launch is fast, and a system without Qt's
libraries gets an error message.
"""

import signal
import time

import click

from app import control, display, log
from app.upgrade import UpgradeWatcher, restart_app
from capture.frame import InputError
from ui.contract import Engine, Output, Request

PRIMARY_STARTUP_TIMEOUT_S = 5.0
UPGRADE_POLL_INTERVAL_MS = 5000
RESTART_EXIT_CODE = 1  # of Qt's event loop


def run_desktop_app(source: str | None, output: str | None, background: bool) -> None:
    upgrade_watcher = UpgradeWatcher()
    if error_message := display.check_display():
        _run_without_display(error_message, background)
        return
    with control.SingleInstanceServer(has_output=output != Output.NONE) as server:
        if not server.has_slot:
            if not background:
                _show_primary_window()
            if source or output:
                click.echo("--source and --output are ignored: use `pdprior-cam set`.")
            return
        log.start_file_logging()
        # PySide6 iterates over `sys.modules` during its import, and aborts if another thread
        # imports at the same time. So it is imported before the engine's thread starts.
        import PySide6  # noqa: F401

        from app.live.engine import LiveEngine

        overrides = {"source": source, "output": output}
        with LiveEngine(overrides) as engine:
            engine.set_preview_visible(not background)  # so that the camera starts while Qt loads
            should_restart = _run_window(engine, server, background, upgrade_watcher)
    if should_restart:
        options = [  # an option whose setting has since been changed would revert that change
            f"--{key}={value}"
            for key, value in overrides.items()
            if value == getattr(engine.settings, key)
        ]
        restart_app([*options, "--background"])


def _run_without_display(error_message: str, background: bool) -> None:
    if background:
        raise InputError(error_message)
    click.echo(error_message, err=True)
    click.echo("Writing a before-and-after video of the demo instead…", err=True)
    from app import demo_video

    click.echo(f"Wrote {demo_video.write_demo_video()}")
    click.echo("`pdprior-cam run` feeds the virtual camera with no window.", err=True)


def _show_primary_window() -> None:
    deadline_s = time.monotonic() + PRIMARY_STARTUP_TIMEOUT_S
    while True:
        try:
            control.send_request(Request.SHOW)
        except control.NotRunningError:
            # After a double click, the primary instance holds the lock before it listens.
            if time.monotonic() > deadline_s:
                raise
            time.sleep(0.1)
        else:
            click.echo("PDPrior Cam is already running: its window is now in front.")
            return


def _run_window(
    engine: Engine,
    server: control.SingleInstanceServer,
    background: bool,
    upgrade_watcher: UpgradeWatcher,
) -> bool:
    """Run Qt's event loop. Return whether it ended for a restart into a new version."""
    from PySide6.QtCore import QTimer

    from app.platform_services import create_platform_services
    from ui.controller import DesktopController, create_application
    from ui.engine_model import EngineModel

    qt_application = create_application()
    controller = DesktopController(
        EngineModel(engine, create_platform_services(engine)), background
    )
    controller.finished.connect(qt_application.exit)
    server.start_serving(engine, controller.requested.emit)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: controller.requested.emit(Request.QUIT))

    def exit_if_upgraded() -> None:
        is_window_open = controller.window.isVisible() and not controller.window.isMinimized()
        is_in_use = is_window_open or controller.has_open_files
        if not is_in_use and upgrade_watcher.should_restart(engine.status):
            qt_application.exit(RESTART_EXIT_CODE)

    upgrade_timer = QTimer(interval=UPGRADE_POLL_INTERVAL_MS)
    upgrade_timer.timeout.connect(exit_if_upgraded)
    upgrade_timer.start()
    exit_code = qt_application.exec()
    controller.hide_ui()
    return exit_code == RESTART_EXIT_CODE
