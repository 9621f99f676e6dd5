"""Records a source's raw frames to a file that stays readable however the process ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from app.export.npy import build_npy_header
from app.export.staging import check_replaceable, replace_file, translate_write_errors
from capture.files.clip import OUT_OF_MEMORY_MESSAGE, format_count, is_out_of_memory
from capture.files.formats import VIDEO_SUFFIXES, recording
from capture.files.formats.sequence import STACK_OPENERS
from capture.frame import Frame, InputError


class Recorder:
    """Appends frames to an unbuffered file: a recording, or an .npy array if `is_npy`."""

    def __init__(self, file: BinaryIO, is_npy: bool) -> None:
        self.frame_count = 0
        self._file, self._is_npy = file, is_npy
        self._first_frame_info: tuple[recording.RecordingHeader, float] | None = None

    def add_frame(self, frame: Frame, camera_name: str) -> None:
        """Append `frame`. If a write fails, the partial frame is truncated from the file."""
        if self._first_frame_info is None:
            self._first_frame_info = recording.RecordingHeader.from_frame(frame), frame.time_s
        header_fields, start_s = self._first_frame_info
        if recording.RecordingHeader.from_frame(frame) != header_fields:
            raise InputError("The frame size or format changed: record one format at a time.")
        end_offset = self._file.seek(0, os.SEEK_END)
        try:
            if not self.frame_count:
                header = recording.encode_header(header_fields, camera_name)
                self._write_all(build_npy_header(0, frame.pixels) if self._is_npy else header)
            if not self._is_npy:
                self._write_all(recording.TIMESTAMP.pack(frame.time_s - start_s))
            self._write_all(np.ascontiguousarray(frame.pixels).data.cast("B"))
        except BaseException:
            self._file.truncate(end_offset)
            raise
        if self._is_npy:
            self._file.seek(0)
            self._write_all(build_npy_header(self.frame_count + 1, frame.pixels))
        self.frame_count += 1

    def _write_all(self, data: bytes | memoryview) -> None:
        while data:  # an unbuffered write may be partial
            data = data[self._file.write(data) :]


@contextmanager
def open_recorder(path: Path, inputs: Sequence[Path]) -> Iterator[Recorder]:
    """Yield a Recorder. A recording cannot be repeated, so its frames are kept on failure.

    Frames are written directly to `path`. If `path` exists, they are written to a timestamped
    sibling, which replaces `path` on success.
    """
    suffix = path.suffix.lower()
    if suffix != ".npy" and suffix in {*STACK_OPENERS, *VIDEO_SUFFIXES}:
        raise InputError(f"Cannot record to {suffix}: end {path} in .pdrec or .npy.")
    check_replaceable([path], inputs)
    target = recording_path = path.resolve()
    if target.exists():
        recording_path = target.with_stem(f"{target.stem}-{datetime.now():%Y%m%d-%H%M%S-%f}")
    with translate_write_errors(path):
        file = recording_path.open("xb", buffering=0)
    recorder = Recorder(file, is_npy=suffix == ".npy")
    try:
        with translate_write_errors(path), file:
            yield recorder
    except (InputError, MemoryError) as error:
        kept_message = (
            f" Kept {format_count(recorder.frame_count, 'frame')} in {recording_path}."
            if recorder.frame_count
            else ""
        )
        reason = OUT_OF_MEMORY_MESSAGE if is_out_of_memory(error) else error
        raise InputError(f"{reason}{kept_message}") from None
    finally:
        if not recorder.frame_count:
            recording_path.unlink()
    if recorder.frame_count and recording_path != target:
        replace_file(recording_path, target)
