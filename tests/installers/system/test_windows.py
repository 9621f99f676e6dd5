"""Setup.exe under wine, from install to uninstall. The tests run in order, in one prefix."""

import json
import os
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pefile
import pytest
from PIL import Image

from app.doctor.windows import CLSID_KEYS_BY_BITS, VIDEO_INPUT_DEVICES_KEY
from capture.cameras.virtual import get_filter_class_id
from installers.project import INSTALLERS_DIRECTORY, PYTHON_VERSION, VERSION
from installers.windows.unity_capture import build_filter_data
from tests.installers.system.wine import TIMEOUT_S, create_wine_prefix
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(1200)
HAS_FILTER = "PDPRIOR_CAM_FILTER" in os.environ
needs_filter = pytest.mark.skipif(
    not HAS_FILTER, reason="PDPRIOR_CAM_FILTER is not set to a directory with the UnityCapture DLLs"
)
INSTALL_PATH = Path("Program Files/PDPrior Cam")
PYTHON = r"C:\Program Files\PDPrior Cam\pdprior-python\python.exe"
LAUNCHER = r"C:\Program Files\PDPrior Cam\PDPrior Cam.exe"
OTHER_PRODUCT_KEY = rf"{CLSID_KEYS_BY_BITS[64]}\{get_filter_class_id(64, slot=0)}"


def wait_for_wine(condition):
    wait_until(condition, timeout_s=TIMEOUT_S)


def run_cli(wine, *arguments, check=True):
    return wine.run(PYTHON, "-m", "app", *arguments, check=check)


def get_status(wine):
    output = run_cli(wine, "status", "--json", check=False)
    return {} if "not running" in output else json.loads(output)


def start_app(wine):
    """Start the engine on the demo, through the Start menu's launcher."""
    wine.run(LAUNCHER, "run", "--source", "demo")
    wait_for_wine(lambda: get_status(wine).get("device") == "PDPrior Cam")


@pytest.fixture(scope="module")
def setup_exe(build_installer):
    return build_installer("windows", "*Setup.exe", *([] if HAS_FILTER else ["--without-filter"]))


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with create_wine_prefix(tmp_path_factory.mktemp("wine")) as wine:
        wine.run("reg", "add", OTHER_PRODUCT_KEY, "/ve", "/d", "Another product's camera")
        yield wine


@pytest.fixture(scope="module")
def initial_state(wine):
    return wine.list_files(), wine.read_registry()


@pytest.fixture(scope="module")
def installed(wine, initial_state, setup_exe):
    wine.run(setup_exe, "/S")
    return wine.drive_c / INSTALL_PATH


@pytest.fixture
def app(wine, installed):
    start_app(wine)
    yield
    if installed.joinpath("pdprior-python").exists():
        run_cli(wine, "quit", check=False)


def test_release_build_fails_without_the_filter(tmp_path):
    command = [INSTALLERS_DIRECTORY / "build", "windows", "--filter", tmp_path, "--dist", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Could not fetch UnityCaptureFilter32.dll" in result.stderr
    assert not list(tmp_path.iterdir())


def test_silent_install_registers_the_camera_and_the_app(wine, initial_state, installed):
    added = "\n".join(sorted(wine.read_registry() - initial_state[1]))
    for bits in (32, 64):
        assert (
            f'{VIDEO_INPUT_DEVICES_KEY}\\{get_filter_class_id(bits)}] "FriendlyName"="PDPrior Cam"'
            in added
        )
        assert f"UnityCaptureFilter{bits}.dll" in added
    assert f'Uninstall\\PDPrior Cam] "DisplayVersion"="{VERSION}"' in added
    assert 'CurrentVersion\\Run] "PDPrior Cam"=' in added
    assert any(path.name == "PDPrior Cam.lnk" for path in wine.list_files() - initial_state[0])
    assert VERSION in wine.run(
        "cmd", "/c", r"C:\Program Files\PDPrior Cam\pdprior-cam", "--version"
    )
    assert (installed / "pdprior-python/licences/UnityCapture.txt").exists()


def test_only_setup_requests_elevation_and_launchers_open_no_console(setup_exe, installed):
    launcher = installed / "PDPrior Cam.exe"
    assert b'level="requireAdministrator"' in setup_exe.read_bytes()
    assert b'level="asInvoker"' in launcher.read_bytes()
    for program in (launcher, installed / "pdprior-python/pythonw.exe"):
        subsystem = pefile.PE(program, fast_load=True).OPTIONAL_HEADER.Subsystem
        assert subsystem == pefile.SUBSYSTEM_TYPE["IMAGE_SUBSYSTEM_WINDOWS_GUI"]


def test_every_imported_dll_is_bundled_or_part_of_windows(wine, installed):
    binaries = [path for path in installed.rglob("*") if path.suffix in (".dll", ".pyd", ".exe")]
    system = [path.name for path in (wine.drive_c / "windows/system32").iterdir()]
    redistributed = ("msvcp", "vcruntime", "vcomp", "concrt")  # wine has them; Windows may not
    present = {name for name in system if not name.startswith(redistributed)}
    present |= {path.name.lower() for path in binaries} | {
        "icuuc.dll",
        "icu.dll",
    }  # since Windows 10
    missing = set()
    for path in binaries:
        with pefile.PE(path, fast_load=True) as pe:
            pe.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
            names = {e.dll.decode().lower() for e in getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])}
        missing |= {(path.name, n) for n in names - present if not n.startswith("api-ms-win-")}
    assert not missing


@pytest.mark.parametrize("reader_type", ["memory", pytest.param("directshow", marks=needs_filter)])
def test_reader_receives_the_demo_and_is_detected_while_streaming(
    wine, app, reader_type, tmp_path, correlate_with_demo
):
    if reader_type == "directshow":
        wheel = [
            "--platform=win_amd64",
            f"--python-version={PYTHON_VERSION}",
            "--only-binary=:all:",
            "av",
        ]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={tmp_path}/site"]
        subprocess.run([*pip, *wheel], check=True)
    image_path = tmp_path / "image.npy"

    def is_demo_received():
        image_path.unlink(missing_ok=True)
        wait_for_wine(image_path.exists)
        return correlate_with_demo(np.load(image_path)) > 0.8

    assert get_status(wine)["state"] == "idle"
    script = Path(__file__).with_name("windows_reader.py")
    reader = wine.start(PYTHON, script, reader_type, tmp_path, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    wait_for_wine(is_demo_received)
    wait_for_wine(lambda: get_status(wine)["faces"] == 1)
    assert get_status(wine).items() >= {"reading": True, "state": "live"}.items()
    assert np.load(image_path).shape == (720, 1280, 3)
    (tmp_path / "stop").touch()
    errors = reader.communicate(timeout=TIMEOUT_S)[1]
    assert reader.returncode == 0, errors
    wait_for_wine(lambda: get_status(wine).items() >= {"reading": False, "state": "idle"}.items())


@pytest.mark.parametrize(
    ("backend", "expected"),
    [("obs", [False, True, False]), ("unitycapture", [(64, 48, 3000), 2**31 - 201])],
    ids=["OBS's reader is detected", "UnityCapture times out unless it was closed"],
)
def test_backend_against_a_fake_filter(wine, installed, backend, expected):
    output = wine.run(PYTHON, Path(__file__).with_name("windows_backends.py"), backend)
    assert output.strip() == str(expected)


def test_glare_is_removed_from_a_video_file(wine, installed, glare_video, tmp_path):
    run_cli(wine, "process", glare_video.path, tmp_path / "processed.mp4")
    glare_video.assert_glare_is_reduced(tmp_path / "processed.mp4")


def test_heic_photo_is_read(wine, installed, heic_photo, tmp_path):
    run_cli(wine, "process", heic_photo, tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert image.size == (64, 48)


def test_doctor_reports_a_missing_filter_and_a_stale_key(wine, installed):
    stale_key = rf"{CLSID_KEYS_BY_BITS[64]}\{get_filter_class_id(64, slot=3)}"
    wine.run("reg", "add", stale_key, "/ve", "/d", "PDPrior Cam")
    output = run_cli(wine, "doctor", check=False)
    wine.run("reg", "delete", stale_key, "/f")
    assert f'reg delete "{stale_key}" /f' in output
    assert f"{'ok' if HAS_FILTER else 'fault':9}Virtual camera, 64-bit" in output
    assert "Speed: A frame takes" in output


def test_per_user_setting_disables_the_all_users_autostart_entry(wine, installed):
    def get_enabled_after(change):
        script = f"from app.autostart import create_autostart; {change}; "
        script += "print(create_autostart().enabled)"
        return wine.run(PYTHON, "-c", script).strip()

    assert get_enabled_after("pass") == "True"
    assert get_enabled_after("create_autostart().enabled = False") == "False"
    assert wine.run(PYTHON, r"C:\Program Files\PDPrior Cam\pdprior-python\login.py") == ""
    assert get_status(wine) == {}


def test_upgrade_while_the_app_runs_keeps_the_settings(wine, installed, app, setup_exe):
    run_cli(wine, "set", "strength", "0.4")
    leftover = installed / "pdprior-python/of-the-old-release.txt"
    leftover.touch()
    (address_file,) = wine.drive_c.glob("users/*/AppData/Local/pdprior-cam/control/address.json")
    old_address = address_file.read_text()
    wine.run(setup_exe, "/S")
    assert not leftover.exists()

    # Setup starts the tray app again. It rewrites the file, then exits: wine 8 cannot load Qt.
    wait_for_wine(lambda: not address_file.exists() or address_file.read_text() != old_address)
    wait_for_wine(lambda: "frames sent" in run_cli(wine, "run", "--seconds", "1", check=False))
    start_app(wine)
    assert get_status(wine)["strength"] == 0.4


def test_uninstall_while_running_keeps_only_unrelated_files_and_keys(
    wine, initial_state, installed, app
):
    (installed / "notes.txt").write_text("the user's own")
    wine.run(installed / "Uninstall.exe", "/S")
    wait_for_wine(lambda: not (installed / "Uninstall.exe").exists())
    files = {path for path in wine.list_files() - initial_state[0] if path.parts[0] != "users"}
    assert files == {INSTALL_PATH, INSTALL_PATH / "notes.txt"}
    keys = wine.read_registry()
    assert not [
        key for key in keys - initial_state[1] if "pdprior" in key.lower() or "5C2CD55C" in key
    ]
    assert any("Another product's camera" in key for key in keys)


@needs_filter
def test_filter_data_matches_regsvr32(wine):
    dll = Path(os.environ["PDPRIOR_CAM_FILTER"], "UnityCaptureFilter64.dll")
    wine.run("regsvr32", "/s", dll)
    key = rf"{CLSID_KEYS_BY_BITS[64]}\{VIDEO_INPUT_DEVICES_KEY}\{get_filter_class_id(64, slot=0)}"
    assert build_filter_data().hex().upper() in wine.run("reg", "query", key, "/v", "FilterData")
