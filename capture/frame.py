"""The frame type and the protocol of frame sources. Importing it does not load NumPy."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Image = NDArray[Any]
    """Any array of pixels. The docstring at each use gives its shape, range and encoding."""
else:
    Image = Any  # so that `--help` and `status` need not load NumPy

FPS = 30
"""The frame rate of live capture and output, and of the simulator."""

ANGLES_DEG = (0, 45, 90, 135)
"""The order of the four polarizer angles wherever they are stacked."""

type Colours = Literal["RGGB", "BGGR", "GRBG", "GBRG"]
"""The Bayer pattern: the colour filters of a 2 x 2 block of cells, row by row."""


class Sensor(StrEnum):
    COLOUR = "colour"
    MONO = "mono"
    ORDINARY = "ordinary"


class Encoding(StrEnum):
    LINEAR = "linear"
    SRGB = "srgb"


@dataclass(frozen=True)
class Layout:
    """A mosaic's polarizer and colour pattern. The default is Sony's IMX250MZR and IMX250MYR."""

    angles_deg: tuple[int, ...] = (90, 45, 135, 0)  # a 2 x 2 cell, row by row
    colours: Colours = "RGGB"


@dataclass(frozen=True)
class Frame:
    """One exposure, as uint8 or uint16 with black at 0 and white at the top of the type's range.

    | `pixels`                   | Is                                                         |
    |----------------------------|------------------------------------------------------------|
    | (rows, columns)            | a mosaic; sides are multiples of 4 (colour) or 2 (mono)    |
    | (4, rows, columns, 3 or 1) | four angle images in the order of `ANGLES_DEG`, RGB or mono |
    | (rows, columns, 3)         | an ordinary RGB image                                       |
    """

    pixels: Image
    sensor: Sensor
    encoding: Encoding = Encoding.LINEAR
    layout: Layout = Layout()
    time_s: float = 0.0  # live: `time.monotonic()` on arrival; in a file: since its start


@dataclass(frozen=True)
class Box:
    """A rectangle in fractions of a frame's width and height."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class CameraInfo:
    """A connected camera, as listed before it is opened."""

    id: str  # a value for the `source` setting; stable across reconnects
    name: str
    polarization: bool


class InputError(Exception):
    """Bad input. The message is one line for the user, with the cause and the fix."""


class SourceError(InputError):
    """A live source currently delivers no frames: it is missing, busy, stalled or unplugged."""


class CameraNotFoundError(SourceError):
    """The requested camera is not connected, as opposed to connected but failing."""


class Source(Protocol):
    """An open camera, a looping file or the demo."""

    name: str

    def read(self) -> Frame:
        """Wait for the next frame, which is valid until the next call, or raise `SourceError`."""

    def set_metering_region(self, face: Box | None) -> None:
        """Set the region for automatic exposure, if the source controls exposure. None: no face."""

    def close(self) -> None: ...
