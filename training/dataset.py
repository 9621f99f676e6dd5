"""The prepared faces, their labels, and the split into training and validation."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

FACE_SIZE_WH = (304, 176)
FACE_MM_PER_PX = 0.6
FACE_TOP_MM = -46.0
VALIDATION_INTERVAL = 10  # one face in this many is held out
FACES_WITH_GLARE_PATH = Path(__file__).with_name("faces_with_glare.txt")


@dataclass(frozen=True)
class Face:
    name: str
    image: np.ndarray  # (rows, columns, 3) uint8 sRGB, with level eyes 63 mm apart
    eyes_mm: list[list[float]]  # for each eye: centre x, centre y, half width, half height
    has_glasses: bool
    has_glare: bool  # the portrait has glare of its own, so it is no valid target

    @property
    def is_validation(self) -> bool:
        """By a hash of the name, so that adding faces moves none across the split."""
        return zlib.crc32(self.name.encode()) % VALIDATION_INTERVAL == 0


def read_rgb(path: Path) -> np.ndarray:
    """(rows, columns, 3) uint8 sRGB, with the EXIF orientation applied."""
    try:
        with PIL.Image.open(path) as image:
            return np.array(PIL.ImageOps.exif_transpose(image).convert("RGB"))
    except OSError as error:
        raise ValueError(f"{path} is missing or is not an image.") from error


def load_faces(data_directory: Path) -> list[Face]:
    """Read `faces.json` and `faces/`, as `training.prepare` writes them."""
    labels = json.loads((data_directory / "faces.json").read_text(encoding="utf-8"))
    names_with_glare = set(FACES_WITH_GLARE_PATH.read_text(encoding="utf-8").splitlines())
    return [
        Face(
            name,
            read_rgb(data_directory / "faces" / f"{name}.jpg"),
            label["eyes_mm"],
            label["has_glasses"],
            name in names_with_glare,
        )
        for name, label in sorted(labels.items())
    ]


def load_environments(data_directory: Path) -> list[np.ndarray]:
    """The panoramas in `environments/`, as (rows, columns, 3) float32 linear RGB in [0, 8]."""
    paths = sorted((data_directory / "environments").glob("*.jpg"))
    if not paths:
        raise ValueError(f"{data_directory / 'environments'} has no .jpg panorama. Add one.")
    return [8 * (read_rgb(path).astype(np.float32) / 255) ** 3 for path in paths]
