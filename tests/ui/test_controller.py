from tests.support.waiting import wait_until
from ui.contract import CameraState, Request, State


def test_closing_window_with_tray_does_not_quit(start_controller, system_tray, qtbot):
    system_tray.is_available = True
    controller, driver = start_controller(background=False)
    with qtbot.assertNotEmitted(controller.finished, wait=50):
        controller.window.close()
    controller.requested.emit(Request.SHOW)
    driver.wait_until(controller.window.isVisible)


def test_closing_window_without_tray_quits(start_controller, qtbot):
    controller, _ = start_controller(background=False)
    with qtbot.waitSignal(controller.finished):
        controller.window.close()


def test_closing_window_without_tray_during_call_minimizes(
    start_controller, override_status, qtbot
):
    controller, driver = start_controller(background=False)
    override_status(reading=True)
    with qtbot.assertNotEmitted(controller.finished):
        controller.window.close()
        driver.wait_until(lambda: controller.window.isVisible() and controller.window.isMinimized())


def test_closing_window_without_tray_keeps_started_camera_running(start_controller, engine, qtbot):
    engine.device.set_detects_readers(False)
    controller, driver = start_controller(background=False)
    driver.wait_until(lambda: driver.find_controls("Start camera"))
    driver.click_buttons("Start camera")
    driver.wait_until(lambda: driver.find_controls("Stop camera"))
    with qtbot.assertNotEmitted(controller.finished):
        controller.window.close()
        driver.wait_until(lambda: controller.window.isVisible() and controller.window.isMinimized())
    driver.wait_for_sent_frame()


def test_background_start_without_tray_shows_paused_window(start_controller, system_tray, engine):
    controller, driver = start_controller(background=True)
    driver.wait_until(controller.window.isMinimized)
    driver.wait_until(lambda: engine.status.state == State.IDLE)
    controller.window.showNormal()  # simulates a desktop that ignores the minimized state
    driver.qtbot.wait(100)
    assert engine.preview is None
    driver.click_buttons("Show the preview")
    driver.wait_for_preview()
    system_tray.is_available = True
    driver.wait_until(lambda: controller.tray and controller.tray.isVisible())


def test_each_warning_is_reported_once(start_controller, system_tray, override_status):
    system_tray.is_available = True
    controller, _ = start_controller(background=True)
    for error_message in ("Unplugged.", "", "Unplugged."):
        override_status(source_problem=error_message)
    controller.window.show_and_activate()
    override_status(output_problem="Seen in the window.")
    controller.window.close()
    override_status(fps=1.0)
    assert system_tray.messages == ["Unplugged."]


def test_camera_closes_if_window_is_never_exposed(start_controller, engine, monkeypatch):
    monkeypatch.setattr("ui.preview.live.EXPOSURE_EVENTS", ())
    monkeypatch.setattr("ui.preview.live.EXPOSURE_TIMEOUT_MS", 10)
    engine.set_preview_visible(True)  # as at launch
    wait_until(lambda: engine.status.camera is CameraState.ON)
    _, driver = start_controller(background=False)
    driver.wait_until(lambda: engine.status.camera is CameraState.STANDBY)
