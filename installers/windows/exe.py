"""Assembles the payload for Program Files, and builds Setup.exe from it with NSIS."""

import shutil
from pathlib import Path

from app.doctor.windows import VIDEO_INPUT_DEVICES_KEY
from capture.cameras.virtual import get_filter_class_id
from installers import stop
from installers.bundle import assemble_bundle
from installers.icon import write_icon
from installers.project import (
    APP_NAME,
    INSTALLERS_DIRECTORY,
    PYTHON_VERSION,
    VERSION,
    WINDOWS,
    BuildOptions,
    run_tool,
)
from installers.windows import unity_capture

SCRIPT_DIRECTORY = INSTALLERS_DIRECTORY / "windows"
RUNTIME_DIRECTORY = "pdprior-python"  # a unique name: the uninstaller deletes it recursively
PYTHON_DLL = f"python{PYTHON_VERSION.replace('.', '')}.dll"
CMD_SCRIPT = f'@"%~dp0{RUNTIME_DIRECTORY}\\python.exe" -m app %*\r\n'


def build_setup_exe(options: BuildOptions) -> Path:
    payload = options.staging_directory / "payload"
    payload.mkdir()
    if not options.without_filter:
        unity_capture.fetch_filter(options.filter_directory, payload)
    runtime = payload / RUNTIME_DIRECTORY
    assemble_bundle(WINDOWS, runtime, runtime / "licences", options.staging_directory)
    # With this file Python ignores the registry and PYTHONPATH, so no other Python interferes.
    (runtime / PYTHON_DLL).with_suffix("._pth").write_text(".\nDLLs\nLib\nLib\\site-packages\n")
    shutil.copy(INSTALLERS_DIRECTORY / "stop.py", runtime)
    shutil.copy(SCRIPT_DIRECTORY / "login.py", runtime)
    (payload / "pdprior-cam.cmd").write_text(CMD_SCRIPT, newline="")

    common_defines = {"NAME": APP_NAME, "VERSION": VERSION, "RUNTIME": RUNTIME_DIRECTORY}
    common_defines["ICON"] = str(write_icon(options.staging_directory / "app.ico"))
    if options.signer:
        common_defines["SIGN"] = options.signer
    run_makensis("launcher.nsi", OUT=payload / f"{APP_NAME}.exe", **common_defines)
    suffix = "-without-filter" if options.without_filter else ""
    setup = options.output_directory / f"PDPriorCam-{VERSION}{suffix}-Setup.exe"
    run_makensis(
        "setup.nsi",
        OUT=setup,
        PAYLOAD=payload,
        SIZE_KIB=sum(path.stat().st_size for path in payload.rglob("*")) // 1024,
        COMPRESSOR="zlib" if options.fast_compression else "/SOLID lzma",
        CAMERAS=VIDEO_INPUT_DEVICES_KEY,
        CLASS32=get_filter_class_id(32),
        CLASS64=get_filter_class_id(64),
        FILTER_DATA=unity_capture.build_filter_data().hex(),
        EXIT_WAS_RUNNING=stop.EXIT_WAS_RUNNING,
        **common_defines,
    )
    return setup


def run_makensis(script: str, **defines: object) -> None:
    switches = (f"-D{name}={value}" for name, value in defines.items())
    run_tool("makensis", "-V2", "-WX", *switches, SCRIPT_DIRECTORY / script)
