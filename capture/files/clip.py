"""The types that all file readers share, with their size limits and errors."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from capture.frame import FPS, Encoding, Frame, Image, InputError, Layout, Sensor

if TYPE_CHECKING:
    from av import VideoFrame

    from capture.files.colour import ColourSpace

MAX_PIXELS = 80_000_000  # the largest polarization sensors have 12 million
SIDE_RANGE_PX = range(4, 30_000 + 1)  # OpenCV's warps use 16-bit coordinates
OUT_OF_MEMORY_MESSAGE = "There is not enough memory: scale the input down."
TONE_MAPPING_NOTE = "It is HDR, and is tone-mapped to 8-bit SDR."
# OpenCV has no exception type for a failed allocation.
OPENCV_MEMORY_ERRORS = ("(-4:Insufficient memory)", "std::bad_alloc", "bad allocation")


@dataclass(frozen=True)
class InputOverrides:
    """The user's options for an input. A field that is None is read from it or detected."""

    sensor: Sensor | None = None
    encoding: Encoding | None = None
    layout: Layout | None = None
    bits: int | None = None  # the number of significant low bits in a 16-bit value
    raw_size_wh: tuple[int, int] | None = None
    quadrants_deg: tuple[int, ...] | None = None  # the angle in each quadrant, row by row
    sequence: bool | None = None  # whether a directory holds a frame sequence or unrelated photos
    fps: float = float(FPS)  # for inputs without timestamps


@dataclass(frozen=True)
class VideoDecoding:
    """What the consumer of a video's frames requires."""

    has_constant_size: bool = False  # fit all frames to the largest size, found in an extra pass
    is_approximate: bool = False  # a faster conversion to RGB, if only stored pixels are written


DEFAULT_DECODING = VideoDecoding()


@dataclass(frozen=True)
class Photo:
    """The origin of a frame that is not part of a sequence."""

    path: Path  # for an angle set, the image at 0 degrees
    stem: str  # the file's stem; for an angle set, without the angle
    is_ordinary: bool  # False for polarization input


@dataclass(frozen=True)
class StoredPhoto:
    """An ordinary photo as its file holds it, but upright."""

    pixels: Image  # (rows, columns, 1 or 3) uint8 or uint16
    colour_space: ColourSpace


@dataclass(frozen=True)
class ClipFrame:
    frame: Frame
    is_scene_cut: bool = False  # temporal state from the previous frame must be reset
    photo: Photo | None = None
    description: str = ""  # its detected format; only for unrelated photos
    # For an ordinary photo or video: the pixels from which `frame` was converted to sRGB.
    stored: StoredPhoto | VideoFrame | None = None
    duration_s: float | None = None  # only for video


@dataclass(frozen=True)
class Clip:
    """An opened input, whose frames are decoded on demand."""

    description: str  # such as "60 frames: colour mosaic, 1280x960, 8-bit linear"
    read_frames: Callable[[], Iterator[ClipFrame]]  # each call starts at the first frame
    frame_count: int | None  # None if unknown without decoding
    fps: float
    files: tuple[Path, ...]
    notes: tuple[str, ...] = ()  # warnings for the user
    video_path: Path | None = None  # the file whose other streams and tags a video output gets
    is_high_bit_depth_video: bool = False
    is_hdr_video: bool = False  # its frames are tone-mapped, and its stored pixels are not
    # For unrelated photos: one reader each, so that a caller can continue after an InputError.
    photo_readers: tuple[Callable[[], ClipFrame], ...] = ()


@dataclass(frozen=True)
class FrameStack:
    """Random access to the frames of one file that has no sensor metadata."""

    frame_count: int
    # Index to uint8 or uint16 of shape (rows, columns, 1 or 3) or (4, rows, columns, 1 or 3).
    read: Callable[[int], Image]


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the matching number, such as "2 frames"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def check_size(path: Path, width: int, height: int) -> None:
    """Raise `InputError` if `width` or `height` exceeds `MAX_PIXELS` or `SIDE_RANGE_PX`."""
    if width * height > MAX_PIXELS or width not in SIDE_RANGE_PX or height not in SIDE_RANGE_PX:
        raise InputError(
            f"{path} is {width}x{height}, and the limit is {MAX_PIXELS // 10**6} megapixels with "
            f"sides of {SIDE_RANGE_PX[0]} to {SIDE_RANGE_PX[-1]} pixels: crop or scale it."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error`, or an exception in its `__cause__` chain, is a failed allocation."""
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (type(error).__module__ == "cv2" and any(map(str(error).count, OPENCV_MEMORY_ERRORS)))
        or (error.__cause__ is not None and is_out_of_memory(error.__cause__))
    )


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert OSError to an InputError that names the failing file, or else `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


class CorruptFileError(InputError):
    """The file at `path` is truncated or cannot be decoded, because of `cause`."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged or cut short ({cause}): copy or save it again.")
