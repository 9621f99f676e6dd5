"""Writes the layers of `--layers`: as PNG images, float TIFF files or one .npz archive."""

import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from app.export.image_encoding import encode_image, encode_tiff
from app.export.images import FileNameAllocator
from app.export.staging import stage_directory, stage_file, translate_write_errors
from capture.files.clip import Photo
from capture.frame import Image


@contextmanager
def open_layer_writer(
    path: Path, input_paths: Sequence[Path], is_still: bool
) -> Iterator[Callable[[Mapping[str, Image], Photo | None], None]]:
    """Write LAYER if `is_still`, and otherwise LAYER/000000 or LAYER/PHOTO.

    These are the keys of an .npz `path`, or else files in the directory `path`: PNG for uint8
    layers, and TIFF for float layers.
    """
    names, is_archive = FileNameAllocator(input_paths), path.suffix.lower() == ".npz"
    with ExitStack() as stack:
        stage_output = stage_file if is_archive else stage_directory
        temporary_path = stack.enter_context(stage_output(path, input_paths))
        archive = stack.enter_context(zipfile.ZipFile(temporary_path, "w")) if is_archive else None

        def write_frame(layers: Mapping[str, Image], photo: Photo | None) -> None:
            is_float = layers["mask"].dtype.kind == "f"
            suffix = ".npy" if archive else ".tif" if is_float else ".png"
            file_name = names.allocate_name(photo, suffix)
            with translate_write_errors(path):
                for layer, data in layers.items():
                    name = layer + suffix if is_still else f"{layer}/{file_name}"
                    if archive:
                        with archive.open(name, "w", force_zip64=True) as file:
                            np.save(file, data)
                    else:
                        (temporary_path / name).parent.mkdir(exist_ok=True)
                        content = (
                            encode_tiff(data, {}) if is_float else encode_image(data, suffix)[0]
                        )
                        (temporary_path / name).write_bytes(content)

        yield write_frame
