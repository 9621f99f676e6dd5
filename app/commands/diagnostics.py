"""`devices` lists the cameras, and `doctor` checks the set-up."""

import sys
import textwrap

import click

from app.doctor.finding import Finding, Verdict
from capture.frame import InputError

VERDICT_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAULT: "red"}
INDENT = " " * 9


@click.command("devices")
def devices_command() -> None:
    """List the cameras, with what to give --source for each."""
    from capture.cameras.selection import get_driver_hint
    from capture.sources import list_cameras

    cameras = list_cameras()
    rows = [("SOURCE", "KIND", "NAME")]
    rows += [
        (camera.id, "polarization" if camera.polarization else "ordinary", camera.name)
        for camera in cameras
    ]
    rows += [("demo", "simulated", "The built-in demo")]
    width = max(len(source) for source, _, _ in rows)
    for source, kind, name in rows:
        click.echo(f"{source:{width}}  {kind:12}  {name}")
    if not any(camera.polarization for camera in cameras):
        click.echo(f"\nNo polarization camera was found. {get_driver_hint()}".rstrip())


@click.command("doctor")
@click.option("--fix", is_flag=True, help="Linux: first set the system up, after asking.")
@click.option("--undo", is_flag=True, help="Linux: remove what --fix added, after asking.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def doctor_command(fix: bool, undo: bool, yes: bool) -> None:
    """Check the set-up, and give the fix for each problem.

    Exits with 1 if a call would not work. Without --fix or --undo it changes nothing.

    \b
    Examples:
      pdprior-cam doctor
      pdprior-cam doctor --fix
    """
    if undo:
        sys.exit(not _change_system(undo=True, yes=yes))
    is_setup_ok = not fix or _change_system(undo=False, yes=yes)
    sys.exit(not (_run_checks() and is_setup_ok))


def _run_checks() -> bool:
    from app import log, settings
    from app.doctor import checks

    error_count = 0
    for finding in checks.run_checks(settings.load_settings(is_read_only=True)):
        click.echo(_format_finding(finding))
        error_count += finding.verdict is Verdict.FAULT
    click.echo(f"\nThe app's log is {log.get_log_path()}")
    click.echo(
        "A call would not work: see each fault above." if error_count else "A call should work."
    )
    return not error_count


def _format_finding(finding: Finding) -> str:
    verdict = click.style(finding.verdict.ljust(len(INDENT)), fg=VERDICT_COLOURS[finding.verdict])
    lines = f"{verdict}{finding.subject}: {finding.detail}\n{textwrap.indent(finding.fix, INDENT)}"
    return lines.rstrip()


def _change_system(undo: bool, yes: bool) -> bool:
    if sys.platform != "linux":
        raise InputError("--fix and --undo are for Linux. Here, `doctor` alone gives each fix.")
    from app.doctor.linux import repair

    click.echo("As root, this will:")
    for step in repair.describe_system_changes(undo):
        click.echo(f"  - {step}")
    if not yes:
        click.confirm("Go ahead?", abort=True)
    return repair.apply_system_changes(undo)
