"""Open any supported file or directory as a `Clip`."""

import dataclasses
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from capture.files import directory
from capture.files.clip import (
    DEFAULT_DECODING,
    Clip,
    ClipFrame,
    CorruptFileError,
    InputOverrides,
    VideoDecoding,
    translate_read_errors,
)
from capture.files.formats import VIDEO_SUFFIXES, recording, sequence
from capture.frame import InputError


def open_clip(
    path: Path, overrides: InputOverrides, decoding: VideoDecoding = DEFAULT_DECODING
) -> Clip:
    """Open `path`. Bad input raises `InputError`, here or when the affected frame is read."""
    with translate_read_errors(path):
        clip = _open_by_type(path, overrides, decoding)

    def read_frames() -> Iterator[ClipFrame]:
        with translate_read_errors(path):
            yield from clip.read_frames()

    return dataclasses.replace(clip, read_frames=read_frames)


def _open_by_type(path: Path, overrides: InputOverrides, decoding: VideoDecoding) -> Clip:
    if path.is_dir():
        return directory.open_directory(path, overrides)
    if not path.is_file():
        raise InputError(f"There is no file or folder {path}: check the name.")
    if not path.stat().st_size:
        raise CorruptFileError(path, "it is empty")
    if recording.is_recording(path):
        return recording.open_recording(path, overrides)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        require_video(path)
        from capture.files.formats.video import open_video

        return open_video(path, overrides, decoding)
    if angle_set := directory.open_containing_set(path, overrides):
        return angle_set
    return sequence.open_stack_clip(sequence.open_stack(path, overrides), path, overrides)


def require_video(path: Path) -> None:
    if importlib.util.find_spec("av") is None:
        raise InputError(
            f"{path} is a video, which takes PyAV: install PDPrior Cam with its `video` extra "
            "(or `pip install av`), or use a folder of frames."
        )
