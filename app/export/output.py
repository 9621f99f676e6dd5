"""Selects the output writer from the output path."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from app.export.images import open_directory_writer, open_image_writer
from app.export.npy import open_npy_writer
from app.export.writer import FrameWriter
from capture.files.clip import Clip
from capture.files.formats import images
from capture.files.reader import require_video
from capture.frame import InputError

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
FILE_SUFFIX_PATTERN = re.compile(r"\.[a-z][a-z0-9]{1,3}")  # ".gif", but not the ".5" of "v0.5"


def is_directory_output(name: str) -> bool:
    path = Path(name)
    return (
        name.endswith(("/", "\\"))
        or path.is_dir()
        or not FILE_SUFFIX_PATTERN.fullmatch(path.suffix.lower())
    )


def is_video_output(name: str) -> bool:
    return not is_directory_output(name) and Path(name).suffix.lower() in VIDEO_SUFFIXES


def accepts_edit(name: str, clip: Clip) -> bool:
    """Return whether the output can hold the pixels of `clip` as they are stored."""
    suffix = Path(name).suffix.lower()
    if clip.video_path:
        return is_video_output(name) and not (suffix == ".avi" and clip.is_high_bit_depth_video)
    return is_directory_output(name) or suffix in images.FORMATS_BY_SUFFIX


def open_output(
    name: str, clip: Clip, is_edited: bool, keeps_metadata: bool, report_note: Callable[[str], None]
) -> AbstractContextManager[FrameWriter]:
    """Return the writer for `name`, a string because a trailing slash selects a directory.

    `is_edited` says that frames with stored pixels arrive as an `Edit`.
    """
    if not name:
        raise InputError("The output path is empty: give a file or a directory.")
    path = Path(name)
    suffix = path.suffix.lower()
    if is_directory_output(name):
        return open_directory_writer(path, clip.files, keeps_metadata, report_note)
    if suffix == ".npy":
        return open_npy_writer(path, clip.files)
    if suffix in images.FORMATS_BY_SUFFIX:
        return open_image_writer(path, clip.files, keeps_metadata, report_note)
    if suffix in VIDEO_SUFFIXES:
        require_video(path)
        from app.export.video import open_video_writer

        return open_video_writer(
            path,
            clip.fps,
            clip.video_path,
            clip.files,
            keeps_metadata,
            report_note,
            is_edited and clip.is_high_bit_depth_video,
        )
    raise InputError(
        f"Cannot write {suffix} files: end {path} in .png, .jpg, .tif, .mp4, .mov, .mkv, .webm or "
        ".npy, or in a slash for a directory."
    )
