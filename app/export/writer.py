"""The interface that every output writer implements."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from app.export.edit import Edit
from capture.files.clip import ClipFrame
from capture.frame import Image, InputError


class FrameWriter(Protocol):
    """Appends a frame to an output. `source` gives its timing, name and attributes.

    `image` is (rows, columns, 3) uint8 or uint16 sRGB. Where `output.accepts_edit` allows it, it
    may instead be an `Edit` of `source.stored`.
    """

    def __call__(self, image: Image | Edit, source: ClipFrame | None = None) -> None: ...


def format_omissions(path: Path, names: Iterable[str]) -> str:
    return f"Not written to {path}: {', '.join(names)}."


def check_same_size(shape: tuple[int, ...], first_shape: tuple[int, ...]) -> None:
    if shape != first_shape:
        raise InputError(
            f"The output frames differ in size, {first_shape[1]}x{first_shape[0]} and "
            f"{shape[1]}x{shape[0]}: give --size, or a directory as the output."
        )
