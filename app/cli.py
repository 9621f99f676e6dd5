"""The `pdprior-cam` command: without a subcommand it starts the tray app."""

import importlib
from typing import override

import click

from capture.frame import InputError

COMMAND_MODULES = {
    "run": "run",
    "process": "process",
    "status": "control",
    "set": "control",
    "toggle": "control",
    "quit": "control",
    "devices": "diagnostics",
    "record": "record",
    "doctor": "diagnostics",
}
"""Each command, and the module of `app.commands` that defines it as `<name>_command`."""

EXAMPLES = """\b
Examples:
  pdprior-cam                            the tray app
  pdprior-cam --source demo              the same, with the built-in demo
  pdprior-cam process frames/ out.mp4    take the glare off a recording
  pdprior-cam set strength 0.7           change the running app
  pdprior-cam doctor                     find out why a call would not work
"""


class LazyCommandGroup(click.Group):
    """Imports a subcommand's module on first use, and prints an `InputError` as one line."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_MODULES)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_MODULES:
            return None
        module = importlib.import_module(f"app.commands.{COMMAND_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    @override
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=LazyCommandGroup, invoke_without_command=True, epilog=EXAMPLES)
@click.option("--source", help="auto, demo, a camera's name or id, or a file or directory to loop.")
@click.option("--output", type=click.Choice(["auto", "obs", "none"]), help="The virtual camera.")
@click.option("--background", is_flag=True, help="Start in the tray, with no window.")
@click.version_option(package_name="pdprior-cam")
@click.pass_context
def main(ctx: click.Context, source: str | None, output: str | None, background: bool) -> None:
    """Take the glare off eyeglasses in video calls, as the camera "PDPrior Cam"."""
    if ctx.invoked_subcommand is None:
        from app.desktop import run_desktop_app

        run_desktop_app(source=source, output=output, background=background)
