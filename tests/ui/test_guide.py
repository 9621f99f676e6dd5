import sys
from dataclasses import replace

import pytest

from capture.frame import InputError
from ui import status_text
from ui.contract import Output
from ui.services import SetupDiagnostics, SystemRepair

MODULE_FIX = "Run `sudo apt install v4l2loopback-dkms`.\nThen run `pdprior-cam doctor --fix`."


@pytest.fixture
def first_run_driver(model, open_window):
    model.update_settings(welcomed=False)
    return open_window()


def test_guide_opens_automatically_only_on_first_run(first_run_driver, engine, open_window):
    assert "Set up in three steps" in first_run_driver.get_visible_text()
    first_run_driver.click_buttons("Done")
    assert engine.settings.welcomed
    second_driver = open_window()
    assert "Set up in three steps" not in second_driver.get_visible_text()
    second_driver.click_buttons("Set-up guide")
    assert "Set up in three steps" in second_driver.get_visible_text()


def test_missing_camera_shows_driver_fix_and_offers_demo(
    first_run_driver, engine, override_status, tmp_path
):
    engine.update_settings(source=tmp_path / "absent")
    override_status(source_problem="No camera was found.", demo_standing_in=True)
    first_run_driver.wait_until(
        lambda: "Install Lucid's Arena SDK." in first_run_driver.get_visible_text()
    )
    assert first_run_driver.get_visible_text().count("No camera was found.") == 1
    first_run_driver.click_buttons("Look again")
    assert engine.discovery_requested.is_set()
    first_run_driver.click_buttons("Use the demo in calls")
    assert engine.settings.source == "demo"
    first_run_driver.wait_for_preview()


def test_steps_update_when_status_changes(first_run_driver, model, override_status):
    override_status(output_problem="Load the module.")
    assert "Add the virtual camera\nLoad the module." in first_run_driver.get_visible_text()
    model.update_settings(source="/no/such/file.png")
    webcam = {"source": "C920", "source_problem": "", "polarization": False}
    override_status(output_problem="", device="OBS Virtual Camera", **webcam)
    assert "Camera found\nC920" in first_run_driver.get_visible_text()
    assert status_text.WEBCAM_DESCRIPTION in first_run_driver.get_visible_text()
    first_run_driver.wait_until(
        lambda: "A FLIR has no driver." in first_run_driver.get_visible_text()
    )
    assert "Virtual camera ready" in first_run_driver.get_visible_text()
    assert "Now choose “OBS Virtual Camera” in Zoom or Teams" in first_run_driver.get_visible_text()


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_workarounds_suggest_obs_and_browser(model, open_window, monkeypatch, platform):
    requested_changes = {}
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        driver = open_window()
    driver.click_buttons("Set-up guide")
    assert "OBS" not in driver.get_visible_text()
    driver.click_buttons("I can't see it")
    assert "OBS" in driver.get_visible_text()
    assert "Chrome or Edge" in driver.get_visible_text()
    assert ("allow-pipewire" in driver.get_visible_text()) == (platform == "linux")
    if platform == "win32":
        assert (
            "lists no DirectShow cameras, such as Windows Camera, lists neither"
            in driver.get_visible_text()
        )
        monkeypatch.setattr(model.engine, "update_settings", requested_changes.update)
        driver.click_buttons("Send to OBS's camera")
        assert requested_changes == {"output": Output.OBS}


@pytest.fixture
def open_repair_guide(model, engine, open_window):
    """Return a function that opens the guide without a virtual camera, with `apply` as its Fix."""

    def open_repair_guide(apply):
        repair = SystemRepair(lambda: ["make the camera"], apply)
        diagnostics = SetupDiagnostics(virtual_camera=MODULE_FIX)
        model.platform_services = replace(
            model.platform_services, repair=repair, diagnose=lambda: diagnostics
        )
        engine.device.set_installed(False)
        model.update_settings(welcomed=False, size="640x480")  # a new size reopens the device
        driver = open_window()
        driver.wait_until(lambda: "Then press Fix." in driver.get_visible_text())
        return driver

    yield open_repair_guide
    engine.device.set_installed()


def test_fix_button_repairs_after_confirmation_and_frames_go_out(open_repair_guide, engine, qapp):
    repair_count = 0

    def install_device():
        nonlocal repair_count
        repair_count += 1
        engine.device.set_installed()

    driver = open_repair_guide(install_device)
    driver.click_buttons("Copy")
    assert qapp.clipboard().text() == "sudo apt install v4l2loopback-dkms"
    driver.click_buttons("Fix")
    assert "make the camera" in driver.get_visible_text()
    driver.click_buttons("Go back", "Fix", "Continue")
    driver.wait_until(lambda: "Virtual camera ready" in driver.get_visible_text())
    driver.attach_reader()
    driver.wait_for_sent_frame()
    assert repair_count == 1
    assert not driver.find_controls("Fix")


def test_failed_repair_shows_its_cause_and_can_be_repeated(open_repair_guide):
    def fail_repair():
        raise InputError("The password dialog was closed.")

    driver = open_repair_guide(fail_repair)
    driver.click_buttons("Fix", "Continue")
    driver.wait_until(lambda: "The password dialog was closed." in driver.get_visible_text())
    assert driver.find_control("Fix").isEnabled()


def test_without_repair_service_command_is_shown_and_copied(
    first_run_driver, override_status, qapp
):
    override_status(output_problem=MODULE_FIX)
    assert "Then run `pdprior-cam doctor --fix`." in first_run_driver.get_visible_text()
    assert not first_run_driver.find_controls("Fix")
    first_run_driver.click_buttons("Copy")
    assert qapp.clipboard().text().splitlines()[-1] == "pdprior-cam doctor --fix"
