"""Readers for uncompressed frames: NumPy's .npy and headerless .raw."""

import math
import re
import tokenize
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from capture.files.clip import CorruptFileError, FrameStack, InputOverrides, check_size
from capture.files.detection import convert_to_unsigned
from capture.frame import Image, InputError

NPY_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


def map_pixels(path: Path, offset: int, dtype: DTypeLike, shape: tuple[int, ...]) -> Image:
    """Memory-map part of a file, read-only. The mapping is released with the array."""
    try:
        with path.open("rb") as file:
            return np.asarray(np.memmap(file, dtype, "r", offset, shape))
    except ValueError as error:
        raise CorruptFileError(path, "it shrank while it was being read") from error


def open_npy(path: Path, overrides: InputOverrides) -> FrameStack:
    stored_shape, fortran_order, dtype, data_offset = _read_npy_header(path)
    shape = _normalize_shape(stored_shape, path)
    check_size(path, shape[-2], shape[-3])
    frame_bytes = math.prod(shape[1:]) * dtype.itemsize
    if (complete_count := (path.stat().st_size - data_offset) // frame_bytes) < shape[0]:
        raise CorruptFileError(path, f"it holds {complete_count} of its {shape[0]} frames")

    def read(index: int) -> Image:
        if fortran_order:  # written by MATLAB, or from a transposed array
            pixels = map_pixels(path, data_offset, dtype, shape[::-1]).T[index]
        else:
            pixels = map_pixels(path, data_offset + index * frame_bytes, dtype, shape[1:])
        return convert_to_unsigned(pixels[..., :3], path)

    return FrameStack(shape[0], read)


def open_raw(path: Path, overrides: InputOverrides) -> FrameStack:
    """Open concatenated frames of 8 or 16 bits per pixel, in either byte order."""
    if overrides.raw_size_wh:
        width, height = overrides.raw_size_wh
    elif size_match := re.search(r"(\d{2,})x(\d{2,})", path.stem, re.IGNORECASE):
        width, height = int(size_match[1]), int(size_match[2])
    else:
        raise InputError(f"{path} does not state its size: give it, such as --raw-size 2448x2048.")
    check_size(path, width, height)
    file_bytes = path.stat().st_size
    frame_count, remainder = divmod(file_bytes, width * height)
    if not overrides.bits and not remainder and frame_count > 2 and frame_count % 2 == 0:
        raise InputError(
            f"{path} may hold {frame_count} frames of 8 bits or {frame_count // 2} of more than "
            "8 bits: give --bits 8, 12 or 16."
        )
    is_16_bit = overrides.bits > 8 if overrides.bits else frame_count == 2
    dtype = np.dtype("<u2" if is_16_bit else "u1")
    frame_bytes = width * height * dtype.itemsize
    if file_bytes % frame_bytes:
        raise InputError(
            f"{path} has {file_bytes} bytes, which is not a whole number of {width}x{height} "
            "frames: check --raw-size and --bits, and save packed formats unpacked."
        )
    frame_count, shape = file_bytes // frame_bytes, (height, width, 1)
    middle = map_pixels(path, frame_count // 2 * frame_bytes, dtype, shape)[::8]
    # Big-endian data, which ImageJ writes, is much smoother after a byte swap.
    if 2 * _compute_roughness(middle.byteswap()) < _compute_roughness(middle):
        dtype = dtype.newbyteorder()

    def read(index: int) -> Image:
        return convert_to_unsigned(map_pixels(path, index * frame_bytes, dtype, shape), path)

    return FrameStack(frame_count, read)


def _compute_roughness(rows: Image) -> float:
    """Return the mean difference between same-filter neighbours, relative to the mean level."""
    levels = rows.astype(np.float32)
    return float(np.abs(levels[:, 4:] - levels[:, :-4]).sum() / (levels.sum() + 1))


def _read_npy_header(path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """Return (shape, Fortran order, dtype, byte offset of the data)."""
    with path.open("rb") as file:
        try:
            shape, fortran_order, dtype = NPY_HEADER_READERS[np.lib.format.read_magic(file)](file)
        except (ValueError, TypeError, KeyError, SyntaxError, tokenize.TokenError) as error:
            raise CorruptFileError(path, "it has no .npy header") from error
        if dtype.kind not in "uif":
            raise InputError(f"{path} holds {dtype.name} values: save pixels as uint8 or uint16.")
        return shape, fortran_order, dtype, file.tell()


def _normalize_shape(shape: tuple[int, ...], path: Path) -> tuple[int, ...]:
    """Return `shape` with a leading frame axis and a trailing channel axis."""
    normalized = shape if len(shape) > 2 and shape[-1] in (1, 3, 4) else (*shape, 1)
    normalized = (1, *normalized) if len(normalized) == 3 else normalized
    is_angle_stack = len(normalized) == 5 and normalized[1] == 4
    if min(normalized) > 0 and (len(normalized) == 4 or is_angle_stack):
        return normalized
    raise InputError(
        f"{path} has the shape {shape}: save (frames, rows, columns) for mosaics, "
        "(frames, rows, columns, 3) for pictures or (frames, 4, rows, columns, 3) for angles."
    )
