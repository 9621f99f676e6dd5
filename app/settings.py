"""Validates settings, and loads and saves `settings.ini`.

The file is INI because users edit it by hand, and a Windows path needs no escapes there.
"""

import codecs
import dataclasses
import functools
import logging
import os
import re
import threading
from collections.abc import Mapping
from configparser import ConfigParser
from configparser import Error as IniError
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from app import paths
from app.export.staging import stage_file
from capture.frame import InputError, Sensor
from capture.sources import parse_layout
from pipeline.options import Preset, Prior
from ui.contract import ROTATIONS_DEG, SETTING_RANGES, Output, Settings

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT_VERSION = 1
SECTION = "pdprior-cam"
SETTING_KEYS = tuple(field.name for field in dataclasses.fields(Settings))
SETTING_CHOICES: dict[str, tuple[object, ...]] = {
    "preset": tuple(Preset),
    "prior": tuple(Prior),
    "output": tuple(Output),
    "mains_hz": (0, 50, 60),
    "sensor": ("auto", *Sensor),
    "rotation": ROTATIONS_DEG,
}
SIZE_PATTERN = re.compile(r"(\d{1,6})\s*[x*\N{MULTIPLICATION SIGN}]\s*(\d{1,6})", re.IGNORECASE)
OUTPUT_SIDES_PX = range(2, 8192 + 1, 2)
INLINE_COMMENT_PATTERN = re.compile(r"\s*[;#].*")
DEBOUNCE_S = 0.2

log = logging.getLogger(__name__)


def parse_size(text: str) -> tuple[int, int]:
    """Return (width, height) from text such as "1280x720", or raise `ValueError`."""
    if not (match := SIZE_PATTERN.fullmatch(text)):
        raise ValueError(f"{text!r} is not a width and a height, such as 1280x720")
    return int(match[1]), int(match[2])


def parse_output_size(text: str) -> tuple[int, int]:
    """Like `parse_size`, but both sides must be in `OUTPUT_SIDES_PX`."""
    size_wh = parse_size(text)
    if not all(side in OUTPUT_SIDES_PX for side in size_wh):
        minimum, maximum = OUTPUT_SIDES_PX[0], OUTPUT_SIDES_PX[-1]
        raise ValueError(f"both sides of {text} must be even, from {minimum} to {maximum}")
    return size_wh


def format_size(size_wh: tuple[int, int]) -> str:
    width, height = size_wh
    return f"{width}x{height}"


def apply_changes(settings: Settings, changes: Mapping[str, object]) -> Settings:
    """Return `settings` with `changes`, given as values or as text, or raise `InputError`."""
    from pydantic import ValidationError

    values: dict[str, Any] = {}
    for key, value in changes.items():
        if key not in SETTING_KEYS:
            keys = ", ".join(SETTING_KEYS)
            raise InputError(f"There is no setting {key!r}: choose one of {keys}.")
        text = str(value).strip()
        if text.startswith('"') and text.endswith('"'):  # Windows quotes a copied path
            text = text[1:-1]
        adapter, fix = _build_validator(key)
        try:
            values[key] = adapter.validate_python(text)
        except ValidationError as error:
            fix = fix or error.errors()[0]["ctx"]["error"]
            raise InputError(f"{key} cannot be {text!r}: {fix}.") from None
    return dataclasses.replace(settings, **values)


@functools.cache
def _build_validator(key: str) -> tuple[TypeAdapter[Any], str]:
    """Return the adapter from text to the value of `key`, and the fix for invalid text.

    The fix is empty where the adapter's own `ValueError` gives it.
    """
    # Imported late: `--help` and `status` validate nothing, and start faster without it.
    from pydantic import BeforeValidator, Field, TypeAdapter

    annotation: Any
    if key in SETTING_RANGES:
        minimum, maximum = SETTING_RANGES[key]
        parse_decimal = BeforeValidator(lambda text: text.replace(",", "."))
        annotation = Annotated[float, Field(ge=minimum, le=maximum), parse_decimal]
        fix = f"give a number from {minimum} to {maximum}"
    elif key in SETTING_CHOICES:
        choices = {str(choice): choice for choice in SETTING_CHOICES[key]}
        find_choice = BeforeValidator(lambda text: choices.get(text.lower()))
        annotation = Annotated[Literal[SETTING_CHOICES[key]], find_choice]
        fix = f"choose one of {', '.join(choices)}"
    elif key in _TEXT_NORMALIZERS:
        annotation, fix = Annotated[Any, BeforeValidator(_TEXT_NORMALIZERS[key])], ""
    else:
        annotation, fix = bool, "choose on or off"
    return TypeAdapter(annotation), fix


def _normalize_source(text: str) -> str:
    if len(text.splitlines()) != 1:
        raise ValueError("give auto, demo, a camera's name or id, or a file or directory")
    return text


def _normalize_size(text: str) -> str:
    return format_size(parse_output_size(text))


def _normalize_layout(text: str) -> str:
    if text.lower() == "auto":
        return "auto"
    parse_layout(text)
    return text


_TEXT_NORMALIZERS = {
    "source": _normalize_source,
    "size": _normalize_size,
    "layout": _normalize_layout,
}


def get_settings_path() -> Path:
    return paths.get_config_directory() / "settings.ini"


def load_settings(is_read_only: bool = False) -> Settings:
    """Return the saved settings, with the default for each missing or invalid value.

    A corrupt or newer file is renamed, unless `is_read_only`.
    """
    settings = Settings()
    try:
        saved = _parse_section(_read_lines(is_read_only))
    except InputError as error:  # `save_settings` raises it too, so the file is not overwritten
        log.warning("%s The defaults are used.", error)
        return settings
    for key, text in saved.items():
        if key in SETTING_KEYS:
            try:
                settings = apply_changes(settings, {key: text})
            except InputError as error:
                log.warning("In %s, %s The default is used.", get_settings_path(), error)
    return settings


def save_settings(changes: Mapping[str, object]) -> None:
    """Write `changes` atomically, as UTF-8. All other lines, and all comments, are preserved."""
    lines = _read_lines()
    for key, value in {"version": FORMAT_VERSION, **changes}.items():
        _set_value(lines, key, str(value))
    with (
        stage_file(get_settings_path()) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="surrogateescape") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)
        file.flush()
        os.fsync(file.fileno())


class DebouncedSettingsWriter:
    """Saves on a timer thread, and coalesces the changes made within `DEBOUNCE_S`."""

    def __init__(self) -> None:
        self.error_message = ""  # of the last save
        self._pending_changes: dict[str, object] = {}
        self._failed_changes: dict[str, object] = {}  # retried at the next flush
        self._pending_lock, self._file_lock = threading.Lock(), threading.Lock()

    def schedule_save(self, changes: Mapping[str, object]) -> None:
        with self._pending_lock:
            if not self._pending_changes:
                threading.Timer(DEBOUNCE_S, self.flush).start()
            self._pending_changes |= changes

    def flush(self) -> None:
        with self._file_lock:
            with self._pending_lock:
                changes, self._pending_changes = self._failed_changes | self._pending_changes, {}
            try:
                if changes:
                    save_settings(changes)
            except (OSError, InputError) as error:
                error_message = f"The settings cannot be saved. {error}"
                if error_message != self.error_message:
                    log.warning("%s", error_message)
                self.error_message, self._failed_changes = error_message, changes
            else:
                self.error_message, self._failed_changes = "", {}


def _read_lines(is_read_only: bool = False) -> list[str]:
    """Return the file's lines, or those of an empty file if it is missing or was quarantined."""
    path = get_settings_path()
    try:
        lines = _decode_text(path.read_bytes()).splitlines()
        version = int(_parse_section(lines).get("version", FORMAT_VERSION))
        if version > FORMAT_VERSION:
            raise ValueError(f"a newer release wrote it, in format {version}")
        return lines
    except FileNotFoundError, NotADirectoryError:
        pass
    except OSError as error:  # this may be transient, and says nothing about the content
        raise InputError(f"{path} cannot be read ({error.strerror}): check it.") from None
    except (ValueError, IniError) as error:
        reason = str(error).splitlines()[0]
        if is_read_only:
            raise InputError(f"{path} cannot be read ({reason}).") from None
        _quarantine_file(reason)
    return [f"[{SECTION}]", ""]


def _decode_text(data: bytes) -> str:
    """Decode UTF-8 or UTF-16. An INI file starts with ASCII, whose UTF-16 has one zero byte."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if 0 in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be")
    return data.decode("utf-8-sig", "surrogateescape")


def _parse_section(lines: list[str]) -> dict[str, str]:
    """Return the keys of `SECTION`, and their values without comments or quotes."""
    stripped_lines = map(str.strip, lines)  # ConfigParser reads an indent as a continuation
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_file(line.lower() if line.startswith("[") else line for line in stripped_lines)
    return {key: _split_inline_comment(key, text or "")[0] for key, text in parser.items(SECTION)}


def _split_inline_comment(key: str, text: str) -> tuple[str, str]:
    """Return (value, comment). `source` has no comment, because a path may contain ; or #."""
    if key == "source":
        return text, ""
    comment = match[0] if (match := INLINE_COMMENT_PATTERN.search(text)) else ""
    return text.removesuffix(comment).strip(' \t"'), comment


def _set_value(lines: list[str], key: str, value: str) -> None:
    """Replace the last line that sets `key` in `SECTION`, or append one to that section.

    `ConfigParser.write` is not used, because it drops comments.
    """
    section, key_index, end_index, comment = "", None, 0, ""
    for index, line in enumerate(map(str.strip, lines)):
        if header := ConfigParser.SECTCRE.match(line):
            section = header["header"].lower()
        if section == SECTION and line and not line.startswith((";", "#")):
            end_index = index + 1
            name, *text = re.split("[=:]", line, maxsplit=1)
            if name.strip().lower() == key:
                key_index, (_, comment) = index, _split_inline_comment(key, "".join(text))
    if key_index is None:
        lines.insert(end_index, f"{key} = {value}")
    else:
        lines[key_index] = f"{key} = {value}{comment}"


def _quarantine_file(reason: str) -> None:
    """Rename the corrupt or newer settings file, so that a save does not overwrite it."""
    path = get_settings_path()
    backup_path = path.with_stem(f"settings-{datetime.now():%Y%m%d-%H%M%S-%f}")
    try:
        path.rename(backup_path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({reason}) or renamed ({error.strerror}): delete it."
        ) from None
    log.warning("The settings could not be read (%s) and are kept as %s.", reason, backup_path)
