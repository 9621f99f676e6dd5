"""The platform-independent, Windows and macOS checks, and the `doctor` command."""

import subprocess
import sys
from socket import AF_INET
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from app.cli import main
from app.doctor import cameras, checks, macos, windows
from app.doctor.finding import Finding, Verdict
from app.live.subprocess_tasks import iterate_job_results
from capture.cameras.virtual import CAMERA_NAME, get_filter_class_id
from capture.sources import SourceSpec
from pipeline.options import Preset, Prior
from ui.contract import FRAME_BUDGET_MS, Output, Settings

OK, WARNING, FAULT = Verdict


@pytest.mark.parametrize(
    ("name", "verdict", "expected_text"),
    [("gone.npy", FAULT, "no file or directory"), (".", WARNING, "a call shows that")],
)
def test_file_source_is_reported(tmp_path, name, verdict, expected_text):
    finding = cameras.check_source(SourceSpec(str(tmp_path / name)))
    assert finding.verdict is verdict
    assert expected_text in finding.detail


def test_video_device_node_is_checked_as_camera(monkeypatch):
    monkeypatch.setattr("pathlib.Path.exists", lambda _: True)
    monkeypatch.setattr(cameras, "iterate_job_results", lambda *_: iter([]))
    assert "driver crashed" in cameras.check_source(SourceSpec("/dev/video0")).detail


def test_driver_check_lists_producers_or_gives_install_fix(tmp_path, monkeypatch):
    monkeypatch.setattr(cameras.aravis, "load_library", lambda: None)
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(tmp_path))
    assert "GenTL" in cameras.check_drivers().fix
    (tmp_path / "Vendor.cti").touch()
    assert cameras.check_drivers() == Finding("Camera drivers", OK, "Installed: Vendor.cti.")


def test_failed_subprocess_task_yields_nothing():
    assert list(iterate_job_results(int)) == []


@pytest.mark.parametrize(
    ("address", "mtu", "verdict"),
    [("192.0.2.1", 1500, OK), ("169.254.0.2", 1500, WARNING), ("169.254.0.2", 9000, OK)],
)
def test_only_link_local_interface_needs_jumbo_frames(monkeypatch, address, mtu, verdict):
    interface = SimpleNamespace(isup=True, mtu=mtu, family=AF_INET, address=address)
    monkeypatch.setattr("psutil.net_if_stats", lambda: {"eth1": interface})
    monkeypatch.setattr("psutil.net_if_addrs", lambda: {"eth1": [interface]})
    assert [finding.verdict for finding in cameras.check_mtu()] == [verdict]


@pytest.mark.parametrize(
    ("frame_times_ms", "verdict", "fix"),
    [
        ((), WARNING, "install again"),
        ((5, 20), OK, ""),
        ((20, 40), WARNING, "set preset fast"),
        ((20, FRAME_BUDGET_MS), OK, ""),
        ((20, FRAME_BUDGET_MS + 1), WARNING, "set preset fast"),
        ((40, 80), WARNING, "set size"),
    ],
)
def test_speed_fix_suggests_setting_within_frame_budget(frame_times_ms, verdict, fix):
    finding = checks.evaluate_frame_times(
        Preset.BALANCED, dict(zip(Preset, frame_times_ms, strict=False))
    )
    assert finding.verdict is verdict
    assert fix in finding.fix


def test_speed_check_profiles_configured_size_and_prior(monkeypatch):
    task_arguments = []

    def record_arguments(task, *args):
        task_arguments.extend(args)
        yield {Preset.FAST: 5.0}

    monkeypatch.setattr(checks, "iterate_job_results", record_arguments)
    checks.check_speed(Settings(size="640x360", prior=Prior.UNTRAINED))
    assert task_arguments == [(640, 360), Prior.UNTRAINED]


@pytest.mark.parametrize(("camera_enabled", "verdicts"), [(True, []), (False, [FAULT])])
def test_switched_off_camera_is_a_fault(monkeypatch, camera_enabled, verdicts):
    monkeypatch.setattr(checks, "iterate_job_results", lambda *_: [])
    findings = checks.run_checks(Settings(source="demo", camera_enabled=camera_enabled))
    assert [finding.verdict for finding in findings if "camera_enabled" in finding.fix] == verdicts


def test_output_none_fails_virtual_camera_check():
    assert checks.check_virtual_camera(Output.NONE)[0].verdict is FAULT


@pytest.mark.parametrize(
    ("states", "verdict", "expected_text"),
    [
        ([], FAULT, "Install OBS"),
        (["terminated waiting to uninstall on reboot"], FAULT, "Install OBS"),
        (["activated waiting for user"], FAULT, "Camera Extensions"),
        (["terminated waiting to uninstall on reboot", "activated enabled"], OK, "OBS Virtual"),
    ],
)
def test_macos_extension_state_determines_verdict(states, verdict, expected_text):
    lines = [f"*\t*\tTEAM\t{macos.EXTENSION_ID} (30.0)\tOBS\t[{state}]" for state in states]
    finding = macos.check_extension_state(
        "\n".join([*lines, "*\t*\tT\tcom.other\t[activated enabled]"])
    )
    assert finding.verdict is verdict
    assert expected_text in finding.detail + finding.fix


def test_windows_filter_stale_keys_and_privacy(tmp_path, monkeypatch):
    registry, dll = {}, tmp_path / "filter.dll"
    monkeypatch.setattr(windows, "read_registry_value", lambda key, name="": registry.get(key, ""))

    def get_verdicts():
        findings = (*windows.check_virtual_camera(CAMERA_NAME), *windows.check_environment())
        return [finding.verdict for finding in findings]

    assert get_verdicts() == [FAULT, WARNING, OK, OK]
    for bits, clsid_key in windows.CLSID_KEYS_BY_BITS.items():
        class_id = get_filter_class_id(bits)
        registry[rf"{clsid_key}\{class_id}"] = CAMERA_NAME
        registry[rf"{clsid_key}\{windows.VIDEO_INPUT_DEVICES_KEY}\{class_id}"] = CAMERA_NAME
        registry[rf"{clsid_key}\{class_id}\InprocServer32"] = str(dll)
        registry[rf"{clsid_key}\{get_filter_class_id(bits, 0)}"] = "Another product"
    assert get_verdicts() == [FAULT, WARNING, OK, OK]
    dll.touch()
    assert get_verdicts() == [OK, OK, OK, OK]
    registry[rf"{windows.CLSID_KEYS_BY_BITS[64]}\{get_filter_class_id(64, 1)}"] = CAMERA_NAME
    registry[rf"HKEY_CURRENT_USER\{windows.WEBCAM_CONSENT_KEY}"] = "Deny"
    assert get_verdicts() == [OK, OK, FAULT, WARNING]


@pytest.mark.parametrize(("architecture", "verdicts"), [("AMD64", []), ("ARM64", [WARNING])])
def test_windows_on_arm64_is_reported_under_emulation(monkeypatch, architecture, verdicts):
    registry = {(windows.SYSTEM_ENVIRONMENT_KEY, "PROCESSOR_ARCHITECTURE"): architecture}
    monkeypatch.setenv("PROCESSOR_ARCHITECTURE", "AMD64")
    monkeypatch.setattr(windows, "read_registry_value", lambda *value: registry.get(value, ""))
    findings = windows.check_virtual_camera(CAMERA_NAME)
    assert [finding.verdict for finding in findings if "ARM64" in finding.subject] == verdicts


def test_modules_used_by_installer_build_import_without_numpy():
    code = "import sys; sys.modules['numpy'] = None; import app.doctor.macos, app.doctor.windows"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_all_checks_run_and_each_failure_has_fix():
    findings = list(checks.run_checks(Settings(source="demo", preset=Preset.FAST, size="640x360")))
    assert {"Camera drivers", "Camera", "MTU", "Speed"} < {finding.subject for finding in findings}
    assert all(bool(finding.fix) == (finding.verdict is not OK) for finding in findings)


@pytest.mark.parametrize(("verdict", "exit_code"), [(OK, 0), (WARNING, 0), (FAULT, 1)])
def test_exit_code_follows_verdict(monkeypatch, verdict, exit_code):
    monkeypatch.setattr(
        checks, "run_checks", lambda _: [Finding("Thing", verdict, "So.", "Do\nit.")]
    )
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == exit_code
    assert f"{verdict:9}Thing: So.\n         Do\n         it.\n" in result.output


def test_fix_lists_changes_and_requires_confirmation(monkeypatch):
    repair = pytest.importorskip("app.doctor.linux.repair")
    monkeypatch.setattr(
        repair, "apply_system_changes", lambda undo: pytest.fail("applied without confirmation")
    )
    result = CliRunner().invoke(main, ["doctor", "--fix"], input="n\n")
    assert result.exit_code == 1
    assert 'make the camera "PDPrior Cam"' in result.output
