"""Builds the `PlatformServices` of the window. What only one control needs is imported late."""

import sys

from app import autostart, log, paper_extra
from app.doctor.finding import Finding
from app.file_job import FileConverter
from pipeline.options import Preset
from ui.contract import Engine, Output
from ui.services import PlatformServices, SetupDiagnostics, SystemRepair


def create_platform_services(engine: Engine) -> PlatformServices:
    has_paper = paper_extra.is_installed()
    can_add_paper = not has_paper and paper_extra.is_installable()
    return PlatformServices(
        presets=tuple(preset for preset in Preset if has_paper or preset != Preset.PAPER),
        autostart=autostart.create_autostart(),
        log_directory=log.get_log_path().parent,
        diagnose=lambda: _diagnose_setup(engine.settings.output),
        files=FileConverter(),
        paper_install_hint=paper_extra.INSTALL_HINT if can_add_paper else "",
        repair=_create_repair(),
    )


def _diagnose_setup(output: Output) -> SetupDiagnostics:
    from app.doctor import checks
    from capture.cameras import usb

    driver_fix = _format_fixes(checks.check_camera_drivers())
    return SetupDiagnostics(
        camera=driver_fix,
        virtual_camera=_format_fixes(checks.check_virtual_camera(output)),
        driverless_camera=driver_fix
        and "\n".join(usb_camera.get_driver_hint() for usb_camera in usb.find_usb_cameras()),
    )


def _format_fixes(findings: list[Finding]) -> str:
    return "\n".join(f"{finding.detail}\n{finding.fix}" for finding in findings if finding.fix)


def _create_repair() -> SystemRepair | None:
    if sys.platform != "linux":
        return None
    from app.doctor.linux import repair

    return SystemRepair(
        lambda: repair.describe_system_changes(undo=False), repair.repair_with_polkit
    )
