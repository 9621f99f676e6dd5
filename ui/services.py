"""The UI's interfaces to the operating system and to files. This module does not import Qt."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from capture.frame import Image
from pipeline.options import Preset
from ui.contract import Preview


class Autostart(Protocol):
    """The user's start-at-login setting. Assigning `enabled` may raise `OSError`."""

    enabled: bool


@dataclass(frozen=True)
class SetupDiagnostics:
    """The cause and fix of each failed first-run check, or "" if the check passed."""

    camera: str = ""
    virtual_camera: str = ""
    driverless_camera: str = ""  # for USB cameras that are connected but have no driver


@dataclass(frozen=True)
class SystemRepair:
    """The system setup of `doctor --fix`."""

    describe_steps: Callable[[], list[str]]
    apply: Callable[[], None]  # blocks while polkit authenticates; may raise `InputError`


@dataclass(frozen=True)
class FileJobStatus:
    """An immutable snapshot of a `FileJob`."""

    description: str = ""  # the input's detected format
    output_suffixes: tuple[str, ...] = ()  # those that can hold the input, the default first
    done_count: int = 0  # frames
    total_count: int | None = None  # None if unknown
    preview: Preview | None = None  # the latest frame, of a job without an output path
    notes: tuple[str, ...] = ()  # why the result may not be what the user expects
    error_message: str = ""
    is_finished: bool = False
    is_complete: bool = False  # it has finished with neither an error nor a cancellation


class FileJob(Protocol):
    """Glare removal on one file, in another process. Every member is non-blocking."""

    status: FileJobStatus

    def set_paused(self, is_paused: bool) -> None: ...

    def cancel(self) -> None:
        """Stop at the next frame. Unless the job is then complete, its output is unchanged."""


class FileService(Protocol):
    def list_input_suffixes(self) -> list[str]: ...

    def start_job(self, input_path: Path, output_path: Path | None, strength: float) -> FileJob:
        """Write `output_path`. If it is None, only produce previews, at the input's frame rate."""

    def save_image(self, image: Image, path: Path) -> None:
        """Write (rows, columns, 3) uint8 sRGB atomically, or raise `InputError`. This blocks."""


@dataclass(frozen=True)
class PlatformServices:
    """What the UI needs from the operating system and the installation, besides the engine."""

    presets: tuple[Preset, ...]  # the presets whose dependencies are installed
    autostart: Autostart
    log_directory: Path
    diagnose: Callable[[], SetupDiagnostics]  # slow: call it on a worker thread
    files: FileService
    paper_install_hint: str = ""  # empty if `paper` is installed, or cannot be added
    repair: SystemRepair | None = None  # only on Linux
