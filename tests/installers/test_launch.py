"""launch.py, offline: the real uv installs a miniature project from a local directory of wheels."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import venv
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from uv import find_uv_bin

import launch
from app import paths
from installers.project import METADATA, ROOT

PYPROJECT = """
[build-system]
requires = ["uv_build"]  # built into uv, so it needs no download
build-backend = "uv_build"

[project]
name = "app"
version = "1"
dependencies = ["platformdirs"]

[project.optional-dependencies]
paper = ["torch", "diffusers"]
training = ["torch", "onnx"]
video = ["av"]
test = ["pytest"]

[tool.uv.build-backend]
module-root = ""
"""
PACKAGES = ("av", "diffusers", "onnx", "pip", "platformdirs", "pytest", "torch")
BASE_VERSIONS = {"app": "1", "av": "1", "pip": "1", "platformdirs": "1"}
PAPER_VERSIONS = BASE_VERSIONS | {"diffusers": "1", "torch": "1"}
REPORT_SCRIPT = """
import importlib.metadata, json, sys
versions = {each.name: each.version for each in importlib.metadata.distributions()}
print(json.dumps({"module": __package__, "arguments": sys.argv[1:], "versions": versions}))
"""
PLATFORMDIRS_SCRIPT = """
class PlatformDirs:
    def __init__(self, *arguments, **options): pass
    def __getattr__(self, name): return None
"""
SLOW_SHUTDOWN_SCRIPT = """
import signal, sys, time
signal.signal(signal.SIGINT, lambda *_: (time.sleep(0.5), sys.exit(7)))
print(flush=True)
time.sleep(60)
"""


@dataclass
class Checkout:
    root: Path
    wheel_directory: Path

    def write_lock(self, **versions):
        pins = dict.fromkeys(PACKAGES, "1") | {"uv": metadata.version("uv")} | versions
        lines = (f"{name}=={version}\n" for name, version in pins.items())
        (self.root / "constraints.txt").write_text("".join(lines))

    def write_wheel(self, name, version, platform="any"):
        dist_info = f"{name}-{version}.dist-info"
        path = self.wheel_directory / f"{name}-{version}-py3-none-{platform}.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{name}/__init__.py", PLATFORMDIRS_SCRIPT * (name == "platformdirs"))
            wheel.writestr(f"{name}/__main__.py", REPORT_SCRIPT)
            fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{dist_info}/METADATA", fields)
            wheel.writestr(f"{dist_info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{dist_info}/RECORD", "".join(f"{n},,\n" for n in wheel.namelist()))

    def run(self, *arguments):
        command = [sys.executable, self.root / "launch.py", *arguments]
        return subprocess.run(command, cwd=self.root.parent, capture_output=True, text=True)

    def start_app(self, *arguments):
        """Return the started module's name, its arguments, and the installed versions."""
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def get_error(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (1, "")
        assert "Traceback" not in result.stderr
        return result.stderr.splitlines()[-1]

    def create_old_environment(self, *packages):
        """Imitate the Python 3.11 .venv of release 0.1.0."""
        environment = self.root / ".venv"
        venv.create(environment, symlinks=os.name != "nt")
        (environment / "pyvenv.cfg").write_text("home = /usr/bin\nversion = 3.11.7\n")
        for name in packages:
            (environment / "lib/python3.11/site-packages" / name).mkdir(parents=True)
        return environment


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    checkout = Checkout(tmp_path / "my clone", tmp_path / "wheels")
    root = checkout.root
    (root / "app").mkdir(parents=True)
    checkout.wheel_directory.mkdir()
    for name in ("launch.py", ".python-version", "app/__init__.py"):
        shutil.copy(ROOT / name, root / name)
    shutil.copy(paths.__file__, root / "app")
    (root / "app/__main__.py").write_text(REPORT_SCRIPT)
    (root / "pyproject.toml").write_text(PYPROJECT)
    checkout.write_lock()
    for name in PACKAGES:
        for version in ("1", "2"):
            checkout.write_wheel(name, version)

    uv_path = root / launch.UV.relative_to(ROOT)
    uv_path.parent.mkdir(parents=True)
    uv_path.symlink_to(find_uv_bin())
    (root / f".uv/lib/site-packages/uv-{metadata.version('uv')}.dist-info").mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith(("UV_", "PYTHONPATH"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "PATH": f"{Path(sys.executable).resolve().parent}{os.pathsep}{os.defpath}",
        "UV_CACHE_DIR": tmp_path / "cache",
        "UV_FIND_LINKS": checkout.wheel_directory,
        "UV_NO_CONFIG": 1,
        "UV_OFFLINE": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    return checkout


def save_settings(text, encoding="utf-8"):
    Path(os.environ["PDPRIOR_CAM_HOME"], "settings.ini").write_text(text, encoding)


def test_first_start_installs_locked_versions_without_torch(checkout):
    report = checkout.start_app("process", "paper", "out.mp4")
    assert report["arguments"] == ["process", "paper", "out.mp4"]
    assert report["versions"] == BASE_VERSIONS


def test_second_start_does_not_run_uv(checkout):
    checkout.start_app()
    shutil.rmtree(checkout.root / ".uv")
    result = checkout.run()
    assert (result.returncode, result.stderr) == (0, "")


def test_test_command_installs_every_extra(checkout):
    report = checkout.start_app("test", "-q")
    assert (report["module"], report["arguments"]) == ("pytest", ["-q"])
    assert report["versions"].keys() == {"app", *PACKAGES}
    assert {launch.BASE_EXTRA, *launch.TEST_EXTRAS} == METADATA["optional-dependencies"].keys()


@pytest.mark.parametrize(
    ("arguments", "expected_arguments"),
    [
        ("--with-paper", ""),
        ("--with-paper --source demo", "--source demo"),
        ("run --preset paper", "run --preset paper"),
        ("process a b --preset=paper", "process a b --preset=paper"),
        ("set preset Paper", "set preset Paper"),
    ],
)
def test_requesting_paper_installs_the_extra(checkout, arguments, expected_arguments):
    report = checkout.start_app(*arguments.split())
    assert report["arguments"] == expected_arguments.split()
    assert report["versions"] == PAPER_VERSIONS


@given(st.lists(st.sampled_from(["run", "set", "source", "paper", "--source", "--preset=best"])))
def test_other_arguments_do_not_request_paper(arguments):
    assert not launch.is_paper_requested(arguments)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_saved_paper_preset_installs_the_extra(checkout, encoding):
    save_settings("[pdprior-cam]\n; preset = paper\npreset = best\nsource = paper\n", encoding)
    assert checkout.start_app()["versions"] == BASE_VERSIONS
    save_settings("[pdprior-cam]\npreset = paper\n", encoding)
    assert checkout.start_app()["versions"] == PAPER_VERSIONS


def test_paper_extra_is_updated_when_the_lock_changes(checkout):
    checkout.start_app("--with-paper")
    checkout.write_lock(av="2", torch="2")
    assert checkout.start_app()["versions"] == PAPER_VERSIONS | {"av": "2", "torch": "2"}


def test_installing_paper_replaces_no_file_of_a_running_app(checkout):
    checkout.start_app()
    files = filter(Path.is_file, checkout.root.glob(".venv/[Ll]ib/**/*"))
    file_paths = [path for path in files if path.name != "RECORD"]  # uv adds REQUESTED to this list
    expected_mtimes = [path.stat().st_mtime_ns for path in file_paths]
    assert checkout.start_app("--with-paper")["versions"] == PAPER_VERSIONS
    assert [path.stat().st_mtime_ns for path in file_paths] == expected_mtimes


def test_failed_paper_install_does_not_block_other_presets(checkout):
    checkout.write_lock(torch="3")
    assert checkout.get_error("--with-paper").startswith("Could not install torch")
    assert checkout.run().stderr == ""
    save_settings("[pdprior-cam]\npreset = paper\n")
    result = checkout.run()
    assert "Starting without updating the paper extra" in result.stderr
    assert json.loads(result.stdout)["versions"] == BASE_VERSIONS


def test_older_environment_is_replaced(checkout):
    environment = checkout.create_old_environment("numpy")
    assert checkout.start_app()["versions"] == BASE_VERSIONS
    assert not (environment / "lib/python3.11").exists()


def test_older_environment_keeps_paper_even_if_the_first_upgrade_fails(checkout):
    checkout.create_old_environment("torch", "diffusers")
    checkout.write_lock(av="3")
    assert checkout.get_error().startswith("Could not install PDPrior Cam")
    checkout.write_lock()
    assert checkout.start_app()["versions"] == PAPER_VERSIONS


def test_missing_python_is_reported_and_the_old_environment_is_kept(checkout):
    environment = checkout.create_old_environment("numpy")
    (checkout.root / ".python-version").write_text("3.99\n")
    assert "Python 3.99 is not installed" in checkout.get_error()
    assert (environment / "lib/python3.11/site-packages/numpy").exists()


def test_directory_that_is_not_an_environment_is_not_deleted(checkout):
    (checkout.root / ".venv").mkdir()
    (checkout.root / ".venv/notes.txt").touch()
    assert "holds other files" in checkout.get_error()
    assert (checkout.root / ".venv/notes.txt").exists()


def test_unsupported_platform_is_reported(checkout):
    checkout.write_wheel("av", "3", platform="linux_s390x")
    checkout.write_lock(av="3")
    assert "no build for this operating system or processor" in checkout.get_error()


def test_version_missing_from_the_index_is_reported(checkout):
    checkout.write_lock(av="3")
    assert "lacks a version that constraints.txt pins" in checkout.get_error()


def test_unreachable_index_is_reported(checkout, monkeypatch):
    with socket.socket() as refusing_socket:  # bound but not listening
        refusing_socket.bind(("127.0.0.1", 0))
        port = refusing_socket.getsockname()[1]
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{port}/simple")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.delenv("UV_OFFLINE")
        assert "the package index is unreachable" in checkout.get_error()


@pytest.mark.parametrize(
    ("output", "expected_cause"),
    [
        ("", "see the error above"),
        ("Failed to download `numpy`: No space left on\n  device (os error 28)", "disk is full"),
        ("error sending request for url: invalid peer certificate: UnknownIssuer", "certificate"),
        ("[SSL: CERTIFICATE_VERIFY_FAILED]\nNo matching distribution found", "certificate"),
        ("connection broken by 'NameResolutionError'\nNo matching distribution", "unreachable"),
        ("failed to remove directory: Permission denied (os error 13)", "read-only or in use"),
    ],
)
def test_root_cause_takes_precedence_over_its_symptom(output, expected_cause):
    assert expected_cause in launch.diagnose_failure(output)


def build_exec_command(*arguments, platform=sys.platform):
    """Return a command that calls `launch.exec_module(*arguments)` with sys.platform overridden."""
    script = (
        f"import sys; sys.path.append({str(ROOT)!r}); import launch; sys.platform = {platform!r}; "
        f"launch.PYTHON = sys.executable; launch.exec_module(*{arguments!r})"
    )
    return [sys.executable, "-c", script]


def test_app_py_in_the_working_directory_does_not_shadow_the_app(tmp_path):
    (tmp_path / "app.py").write_text("print('another program')")
    command = build_exec_command("app", "--version")
    assert b"version" in subprocess.check_output(command, cwd=tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a POSIX terminal does")
def test_windows_branch_waits_for_the_child_after_ctrl_c(tmp_path, monkeypatch):
    (tmp_path / "slow_shutdown.py").write_text(SLOW_SHUTDOWN_SCRIPT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = build_exec_command("slow_shutdown", platform="win32")
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as launcher:
        launcher.stdout.readline()
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait() == 7
