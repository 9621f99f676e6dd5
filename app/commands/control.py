"""`status`, `set`, `toggle` and `quit`: requests to the running tray app or `run`."""

import json
from pathlib import Path
from typing import Any

import click

from app import control
from capture.sources import check_source_exists, is_file_source


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print every setting and figure as JSON.")
def status_command(as_json: bool) -> None:
    """Print the running app's status."""
    report = control.send_request("status")
    click.echo(json.dumps(report, indent=2) if as_json else _format_report(report))


@click.command("set", context_settings={"ignore_unknown_options": True})  # for negative values
@click.argument("key")
@click.argument("value")
def set_command(key: str, value: str) -> None:
    """Change and save a setting of the running app.

    `status --json` shows every setting.

    \b
    Examples:
      pdprior-cam set strength 0.7
      pdprior-cam set preset best
      pdprior-cam set always-on yes
    """
    if key == "source" and is_file_source(value):
        check_source_exists(value)
        value = str(Path(value).absolute())  # the app's working directory may differ
    control.send_request("set", key.replace("-", "_"), value)


@click.command("toggle")
def toggle_command() -> None:
    """Switch glare removal on or off."""
    click.echo(f"Glare removal is {'on' if control.send_request('toggle')['enabled'] else 'off'}.")


@click.command("quit")
def quit_command() -> None:
    """Stop the running app, and wait until it has released the camera."""
    control.quit_instance()


def _format_report(report: dict[str, Any]) -> str:
    preset = report["preset"]
    if not report["removing"]:
        preset += " (unprocessed for now)"
    elif report["preset_in_use"] != preset:
        preset += f" ({report['preset_in_use']} for now)"
    rows = [
        ("state", report["state"]),
        ("camera", report.get("camera", "")),
        ("source", report["source_in_use"] or report["source"]),
        ("preset", preset),
        ("", report["preset_note"]),
        ("prior", report.get("prior", "")),  # absent while an older release is still running
        ("", report.get("prior_note", "")),
        ("strength", f"{report['strength']:g}" + ("" if report["enabled"] else " (switched off)")),
        ("picture", "{size_in_use}, {fps:.1f} fps, {delay_ms:.0f} ms delay".format(**report)),
        ("output", (report["device"] or "none") + (", being read" if report["reading"] else "")),
        ("problem", report["source_problem"]),
        ("problem", report["output_problem"]),
        ("problem", report["settings_problem"]),
    ]
    return "\n".join(f"{name:9} {text}" for name, text in rows if text)
