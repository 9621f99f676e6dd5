"""Image file writers: a single image, and a directory of photos or frames."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from app.export.edit import Edit, edit_photo
from app.export.image_encoding import convert_bit_depth, encode_image
from app.export.staging import stage_directory, stage_file, translate_write_errors
from app.export.writer import FrameWriter, format_omissions
from capture.files.clip import ClipFrame, Photo, StoredPhoto
from capture.files.colour import SRGB
from capture.files.formats.images import FORMATS_BY_SUFFIX, SUFFIXES
from capture.files.formats.sequence import STACK_OPENERS
from capture.frame import Image, InputError

NUMBERED_IMAGE_GLOB = "[0-9]" * 6 + "*.png"
MAX_NAME_LENGTH = 60  # characters; at 4 UTF-8 bytes each, a file name stays within 255 bytes


@contextmanager
def open_image_writer(
    path: Path,
    input_paths: Sequence[Path],
    keeps_metadata: bool,
    report_note: Callable[[str], None] | None = None,
) -> Iterator[FrameWriter]:
    with stage_file(path, input_paths) as temporary_path:
        omitted_names = []

        def write_frame(image: Image | Edit, source: ClipFrame | None = None) -> None:
            if temporary_path.exists():
                raise InputError(
                    f"{path} holds one image, and the input has more: "
                    "give a directory, a video or an .npy file as the output."
                )
            omitted_names.extend(_save_image(image, source, temporary_path, keeps_metadata))

        yield write_frame
    if omitted_names and report_note:
        report_note(format_omissions(path, omitted_names))


@contextmanager
def open_directory_writer(
    path: Path,
    input_paths: Sequence[Path],
    keeps_metadata: bool,
    report_note: Callable[[str], None],
) -> Iterator[FrameWriter]:
    """Write 000000.png, 000001.png and so on, or the name and format of a frame's photo."""
    names = FileNameAllocator(input_paths)
    with stage_directory(path, input_paths) as temporary_path:

        def write_frame(image: Image | Edit, source: ClipFrame | None = None) -> None:
            photo = source.photo if source else None
            suffix = photo.path.suffix if photo and _is_ordinary_image(photo) else ".png"
            is_writable = suffix.lower() in FORMATS_BY_SUFFIX
            suffix = suffix if is_writable else ".jpg"
            is_ambiguous = photo is not None and _has_duplicate_stem(photo, suffix)
            name = names.allocate_name(photo, suffix, is_ambiguous)
            with translate_write_errors(path):
                omitted_names = _save_image(image, source, temporary_path / name, keeps_metadata)
            if omitted_names:
                report_note(format_omissions(path / name, omitted_names))

        yield write_frame


class FileNameAllocator:
    """Gives each frame a file name that is unique even on a case-insensitive file system."""

    def __init__(self, input_paths: Sequence[Path]) -> None:
        self._input_names = {path.name.casefold() for path in input_paths}
        self._allocated_names: set[str] = set()
        self._frame_indices = itertools.count()

    def allocate_name(self, photo: Photo | None, suffix: str, is_ambiguous: bool = False) -> str:
        """Return a.png for the photo a.tif, or on a collision a.tif.png, a.tif-2.png and so on.

        `is_ambiguous` says that a.png may collide with the output of another run.
        """
        if photo is None:
            return f"{next(self._frame_indices):06d}{suffix}"
        stem = photo.stem[:MAX_NAME_LENGTH] + photo.path.suffix
        candidates = itertools.chain(
            (stem + suffix,) if is_ambiguous else (photo.stem + suffix, stem + suffix),
            (f"{stem}-{index}{suffix}" for index in itertools.count(2)),
        )
        name = next(
            name
            for name in candidates
            if name.casefold() not in self._allocated_names
            and (name == photo.path.name or name.casefold() not in self._input_names)
        )
        self._allocated_names.add(name.casefold())
        return name


def _has_duplicate_stem(photo: Photo, suffix: str) -> bool:
    """Return whether `photo` is renamed, and a frame file beside it has the same stem."""
    if photo.stem + suffix == photo.path.name:
        return False
    siblings = (
        photo.path.with_name(photo.stem + other)
        for known in STACK_OPENERS
        for other in (known, known.upper())
    )
    return any(path.is_file() and not path.samefile(photo.path) for path in siblings)


def _is_ordinary_image(photo: Photo) -> bool:
    return photo.is_ordinary and photo.path.suffix.lower() in SUFFIXES


def _save_image(
    image: Image | Edit, source: ClipFrame | None, path: Path, keeps_metadata: bool
) -> list[str]:
    """Write `path`, and return the names of the attributes that its format does not hold.

    The file is written from memory, because `cv2.imwrite` does not report a full disk, and fails
    on some Windows paths.
    """
    photo, colour_space, edit = source.photo if source else None, SRGB, None
    if isinstance(image, Edit):
        assert source and isinstance(source.stored, StoredPhoto)
        edit, colour_space = image, source.stored.colour_space
        pixels = edit_photo(source.stored, edit)
        image = convert_bit_depth(pixels, max(edit.min_bit_depth, 8 * pixels.itemsize))
    photo_path = photo.path if photo and _is_ordinary_image(photo) else None
    data, omitted_names = encode_image(
        image, path.suffix.lower(), colour_space, photo_path, keeps_metadata, edit
    )
    path.write_bytes(data)
    return omitted_names
