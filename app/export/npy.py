"""Writes an .npy file incrementally, one frame at a time."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from app.export.edit import Edit
from app.export.staging import stage_file, translate_write_errors
from app.export.writer import FrameWriter, check_same_size
from capture.files.clip import ClipFrame
from capture.frame import Image


def build_npy_header(frame_count: int, frame: Image) -> bytes:
    """Return the header of an array of shape (frame_count, *frame.shape) and `frame.dtype`.

    Its length does not depend on `frame_count`, so it can be overwritten as the file grows.
    """
    fields = {
        "descr": frame.dtype.str,
        "fortran_order": False,
        "shape": (frame_count, *frame.shape),
    }
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


@contextmanager
def open_npy_writer(path: Path, input_paths: Sequence[Path] = ()) -> Iterator[FrameWriter]:
    """Write an array of shape (frames, rows, columns, 3), in sRGB."""
    frame_count, first_frame = 0, np.empty((0, 0, 3), np.uint8)
    with stage_file(path, input_paths) as temporary_path, temporary_path.open("wb") as file:

        def write_frame(image: Image | Edit, source: ClipFrame | None = None) -> None:
            nonlocal frame_count, first_frame
            assert not isinstance(image, Edit)
            with translate_write_errors(path):
                if not frame_count:
                    first_frame = image
                    file.write(build_npy_header(0, first_frame))
                check_same_size(image.shape, first_frame.shape)
                file.write(np.ascontiguousarray(image).data)
                # Evict the written pages: 720p adds 83 MB to the page cache per second of video.
                if sys.platform == "linux":
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            frame_count += 1

        yield write_frame
        file.seek(0)
        file.write(build_npy_header(frame_count, first_frame))
