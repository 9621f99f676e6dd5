"""The options that `run`, `process` and `record` share. An omitted option is None."""

import dataclasses
import functools
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any

import click

from app.settings import parse_output_size, parse_size
from capture.files.clip import InputOverrides
from capture.frame import ANGLES_DEG, Encoding, Sensor
from capture.sources import parse_layout
from pipeline.options import PaperOptions, Preset, Prior
from ui.contract import SETTING_RANGES

type Command = Callable[..., None]

FPS_RANGE = (0.01, 1000)


def create_enum_choice(enum_type: type[StrEnum]) -> click.Choice[Any]:
    """Return a case-insensitive choice among the members of `enum_type`."""
    return click.Choice(enum_type, case_sensitive=False)


def create_float_parser(minimum: float, maximum: float) -> Callable[[str], float]:
    """Return a parser for the inclusive range. Unlike `click.FloatRange`, it rejects "nan"."""

    def parse_float(text: str) -> float:
        if not minimum <= (value := float(text)) <= maximum:
            raise ValueError(f"{text} is not between {minimum} and {maximum}")
        return value

    return parse_float


def parse_quadrants(text: str) -> tuple[int, ...]:
    angles_deg = tuple(map(int, re.findall(r"\d+", text)))
    if sorted(angles_deg) != list(ANGLES_DEG):
        raise ValueError(f"{text!r} is not 0, 45, 90 and 135 in some order")
    return angles_deg


def add_image_options(command: Command) -> Command:
    """Add the parameters `preset`, `prior`, `strength` and `size_wh`."""
    return _apply_decorators(
        command,
        click.option(
            "--preset", type=create_enum_choice(Preset), help="The method; balanced by default."
        ),
        click.option(
            "--prior",
            type=create_enum_choice(Prior),
            help="learned (the default) is a small trained network; untrained needs polarization "
            "input. --preset paper ignores it.",
        ),
        click.option(
            "--strength",
            type=create_float_parser(*SETTING_RANGES["strength"]),
            metavar="0..1",
            help="The fraction of the glare to remove; 1 by default.",
        ),
        click.option(
            "--size",
            "size_wh",
            type=parse_output_size,
            metavar="WxH",
            help="The output size. It is cropped to fit, never stretched.",
        ),
    )


def add_input_options(command: Command) -> Command:
    """Add the parameters `sensor` and `encoding`."""
    return _apply_decorators(
        command,
        click.option(
            "--sensor",
            type=create_enum_choice(Sensor),
            help="A colour or mono polarization sensor, or an ordinary one; else detected.",
        ),
        click.option(
            "--encoding",
            type=create_enum_choice(Encoding),
            help="If left out, photos are sRGB, and mosaics and other 16-bit input linear.",
        ),
    )


def add_layout_option(command: Command) -> Command:
    """Add the parameter `layout`."""
    return click.option(
        "--layout",
        type=parse_layout,
        metavar="TEXT",
        help='The angles in a mosaic\'s cell, and its colours; "90,45,135,0 RGGB" by default.',
    )(command)


def add_file_options(command: Command) -> Command:
    """Add the parameter `overrides`, from the options that override input format detection."""
    return _apply_decorators(
        _group_options(command, "overrides", InputOverrides),
        add_input_options,
        add_layout_option,
        click.option(
            "--bits",
            type=click.Choice([8, 10, 12, 14, 16]),
            help="The bits in use in each value; else detected.",
        ),
        click.option(
            "--raw-size",
            "raw_size_wh",
            type=parse_size,
            metavar="WxH",
            help="The size of the frames in a headerless .raw file.",
        ),
        click.option(
            "--quadrants",
            "quadrants_deg",
            type=parse_quadrants,
            metavar="A,B,C,D",
            help="Each image holds these four angles in its quadrants, row by row.",
        ),
        click.option(
            "--sequence/--photos",
            default=None,
            help="A directory holds one clip's frames, or unrelated photos; else detected.",
        ),
        click.option(
            "--fps",
            type=create_float_parser(*FPS_RANGE),
            default=InputOverrides.fps,
            metavar="N",
            show_default=True,
            help="The frame rate of an input without timestamps.",
        ),
    )


def add_paper_options(command: Command) -> Command:
    """Add the parameter `paper`, from the options of the `paper` preset."""
    return _apply_decorators(
        _group_options(command, "paper", PaperOptions),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**32 - 1),
            default=PaperOptions.seed,
            help="paper: the seed of the noise.",
        ),
        click.option(
            "--steps",
            type=click.IntRange(1, 1000),
            default=PaperOptions.steps,
            show_default=True,
            help="paper: the number of sampling steps.",
        ),
        click.option("--weak-light", is_flag=True, help="paper: the authors' weak-light switch."),
        click.option(
            "--start-angle",
            "start_angle_deg",
            type=click.Choice(ANGLES_DEG),
            help="paper: start from this polarizer angle, not from the best one.",
        ),
        click.option(
            "--run-unet",
            is_flag=True,
            help="paper: run the untrained U-Net although its output is zero.",
        ),
        click.option(
            "--unet",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="paper: the directory of a trained diffusers UNet2DModel.",
        ),
        click.option(
            "--device", metavar="NAME", help="paper: cpu, cuda or mps; the fastest if left out."
        ),
    )


def _group_options(command: Command, name: str, dataclass_type: type[Any]) -> Command:
    """Replace the options named after `dataclass_type`'s fields with one instance, `name`."""

    @functools.wraps(command)
    def call_with_group(**values: Any) -> None:
        fields = {
            field.name: values.pop(field.name) for field in dataclasses.fields(dataclass_type)
        }
        command(**values, **{name: dataclass_type(**fields)})

    return call_with_group


def _apply_decorators(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
