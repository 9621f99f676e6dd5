"""Open image, .npy and .raw files as a clip: one stack, a frame sequence or unrelated photos."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from capture.files.clip import (
    Clip,
    ClipFrame,
    CorruptFileError,
    FrameStack,
    InputOverrides,
    Photo,
    StoredPhoto,
    format_count,
    is_out_of_memory,
    translate_read_errors,
)
from capture.files.colour import SRGB
from capture.files.detection import InputFormat, detect_format
from capture.files.formats import arrays, images
from capture.frame import Encoding, Frame, Image, InputError, Sensor

STACK_OPENERS = {
    **dict.fromkeys(images.SUFFIXES, images.open_image),
    ".npy": arrays.open_npy,
    ".raw": arrays.open_raw,
}
SAMPLE_COUNT = 3  # frames examined to detect a clip's format
THUMBNAIL_PX = 48
# Mean difference / contrast: under 0.1 between video frames, over 0.45 between passport photos.
SCENE_CUT_THRESHOLD = 0.3
MIN_CONTRAST = 0.1  # of the mean level; prevents scene cuts from noise on a blank wall
# Stems that cameras and phones assign, such as IMG_3100, DSCF0045 and PXL_20260101_120000123.
CAMERA_ROLL_PATTERN = re.compile(
    r"(_?(IMG|MG|DSC|CIMG|PICT|SAM|DJI|GOPR|PXL|MVIMG)[A-Z]?[_-]?E?\d{4}|P[\dA-C]{3}\d{4}(?!\d)).*"
)
# A date and time, as in 20260101_120000, WIN_20260101_12_00_00_Pro and photo_2026-01-01_12-00-00.
CAPTURE_TIME_PATTERN = re.compile(r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d\D{1,4}\d\d?\D?\d\d\D?\d\d(?!\d)")
GENERIC_SET_STEMS = ("", "i", "deg", "pol", "angle")  # as in 45.png, i045.png and 45deg.png

type ExposurePaths = tuple[Path, ...]
"""The files of one exposure: one file, or four in the order of `ANGLES_DEG`."""


def open_stack(path: Path, overrides: InputOverrides) -> FrameStack:
    if not path.stat().st_size:
        raise CorruptFileError(path, "it is empty")
    return STACK_OPENERS.get(path.suffix.lower(), images.open_image)(path, overrides)


def get_name_pattern(path: Path) -> str:
    """Return the lower-case file name with each number replaced by "#"."""
    return re.sub(r"\d+", "#", path.name.casefold())


def is_camera_roll_name(path: Path) -> bool:
    """Lower case and dates count only for JPEG and HEIC, since capture scripts use them too."""
    suffix = path.suffix.lower()
    if suffix not in images.HEIF_SUFFIXES and images.FORMATS_BY_SUFFIX.get(suffix) != "JPEG":
        return bool(CAMERA_ROLL_PATTERN.fullmatch(path.stem))
    stem = path.stem.upper()
    return bool(CAMERA_ROLL_PATTERN.fullmatch(stem) or CAPTURE_TIME_PATTERN.search(stem))


def open_exposures(exposures: Sequence[ExposurePaths], overrides: InputOverrides) -> Clip:
    open_clip = open_sequence if is_sequence(exposures, overrides) else open_photos
    return open_clip(exposures, overrides)


def is_sequence(exposures: Sequence[ExposurePaths], overrides: InputOverrides) -> bool:
    """Return whether the exposures share a name pattern and most neighbours are similar."""
    if len(exposures) == 1:
        return True
    if overrides.sequence is not None:
        return overrides.sequence
    if len({get_name_pattern(exposure[0]) for exposure in exposures}) > 1:
        return False
    if len(exposures[0]) == 1 and is_camera_roll_name(exposures[0][0]):
        return False
    cuts = []
    for index in get_sample_indices(len(exposures) - 1):
        try:
            pair = [_load_exposure(paths, overrides) for paths in exposures[index : index + 2]]
        except InputError as error:  # reported when the file is read as a frame or a photo
            if is_out_of_memory(error):
                raise
        else:
            cuts.append(_is_scene_cut(*pair))
    return bool(cuts) and 2 * sum(cuts) <= len(cuts)


def open_sequence(exposures: Sequence[ExposurePaths], overrides: InputOverrides) -> Clip:
    samples = [
        _load_exposure(exposures[index], overrides) for index in get_sample_indices(len(exposures))
    ]
    first, path = samples[0], exposures[0][0]
    samples = [pixels for pixels in samples if _describe_array(pixels) == _describe_array(first)]
    input_format = _detect_format(samples, overrides, path)

    def read_frames() -> Iterator[ClipFrame]:
        previous = first
        for index, exposure in enumerate(exposures):
            pixels = _load_exposure(exposure, overrides) if index else first
            _check_same_format(pixels, exposure[0], first, path, "move it away, or give --photos")
            is_cut = not overrides.sequence and _is_scene_cut(previous, pixels)
            frame = input_format.make_frame(pixels, exposure[0], index / overrides.fps)
            if len(exposures) == 1:
                yield _create_photo_frame(exposure, frame, pixels, input_format)
            else:
                yield ClipFrame(frame, is_cut)
            previous = pixels

    description = (
        f"{format_count(len(exposures), 'frame')}: {input_format.describe_pixels(first, path)}"
    )
    return Clip(description, read_frames, len(exposures), overrides.fps, _flatten_paths(exposures))


def open_photos(exposures: Sequence[ExposurePaths], overrides: InputOverrides) -> Clip:
    """Open unrelated photos. Each has its own detected format and is a scene cut."""

    def read_photo(index: int) -> ClipFrame:
        pixels, path = _load_exposure(exposures[index], overrides), exposures[index][0]
        input_format = _detect_format([pixels], overrides, path)
        frame = input_format.make_frame(pixels, path, index / overrides.fps)
        return dataclasses.replace(
            _create_photo_frame(exposures[index], frame, pixels, input_format),
            is_scene_cut=True,
            description=input_format.describe_pixels(pixels, path),
        )

    readers = tuple(partial(read_photo, index) for index in range(len(exposures)))
    return Clip(
        f"{format_count(len(exposures), 'unrelated photo')} (--sequence says otherwise)",
        lambda: (read() for read in readers),
        len(exposures),
        overrides.fps,
        _flatten_paths(exposures),
        photo_readers=readers,
    )


def _is_image_file(path: Path) -> bool:
    return STACK_OPENERS.get(path.suffix.lower(), images.open_image) is images.open_image


def _detect_format(samples: Sequence[Image], overrides: InputOverrides, path: Path) -> InputFormat:
    colour_space = images.read_colour_space(path) if _is_image_file(path) else SRGB
    return detect_format(samples, overrides, path, colour_space)


def _create_photo_frame(
    exposure: ExposurePaths, frame: Frame, pixels: Image, input_format: InputFormat
) -> ClipFrame:
    """Return a photo's `frame`, which `input_format` made from `pixels`."""
    photo, stored = _create_photo(exposure, frame), None
    if photo.is_ordinary and frame.encoding is Encoding.SRGB and _is_image_file(photo.path):
        has_profile = input_format.colour_space.profile is not None
        stored = (
            StoredPhoto(pixels, input_format.colour_space)
            if has_profile
            else StoredPhoto(frame.pixels, SRGB)
        )
    return ClipFrame(frame, photo=photo, stored=stored)


def _create_photo(exposure: ExposurePaths, frame: Frame) -> Photo:
    """Name an angle set after the common part of its stems, or else after its directory."""
    path, stems = exposure[0], [path.stem for path in exposure]
    stem = path.stem
    if len(set(stems)) > 1:
        # The names at 0 and 45 degrees differ only in the angle.
        tokens = zip(*(re.split(r"(\d+)", text) for text in stems[:2]), strict=False)
        stem = "".join(a for a, b in tokens if a.casefold() == b.casefold()).strip("_-. ")
        if stem.casefold() in GENERIC_SET_STEMS:
            stem = path.resolve().parent.name or path.stem
    return Photo(path, stem, frame.sensor is Sensor.ORDINARY)


def _load_exposure(exposure: ExposurePaths, overrides: InputOverrides) -> Image:
    if len(exposure) > 1:  # 16-bit angle images are linear, whatever profile they embed
        overrides = dataclasses.replace(overrides, encoding=Encoding.LINEAR)
    angle_images = []
    for path in exposure:
        with translate_read_errors(path):
            if (stack := open_stack(path, overrides)).frame_count > 1:
                raise InputError(
                    f"{path} holds {stack.frame_count} frames: give it as the input by itself."
                )
            angle_images.append(stack.read(0))
        _check_same_format(
            angle_images[-1], path, angle_images[0], exposure[0], "save all four angles alike"
        )
    return np.stack(angle_images) if len(angle_images) > 1 else angle_images[0]


def _flatten_paths(exposures: Sequence[ExposurePaths]) -> tuple[Path, ...]:
    return tuple(itertools.chain(*exposures))


def _describe_array(pixels: Image) -> str:
    rows, columns, channels = pixels.shape[-3:]
    return f"{columns}x{rows} {8 * pixels.itemsize}-bit {'RGB' if channels == 3 else 'grey'}"


def _check_same_format(pixels: Image, path: Path, first: Image, first_path: Path, fix: str) -> None:
    actual, expected = _describe_array(pixels), _describe_array(first)
    if actual != expected:
        raise InputError(f"{path} is {actual}, but {first_path} is {expected}: {fix}.")


def _is_scene_cut(previous: Image, current: Image) -> bool:
    if _describe_array(previous) != _describe_array(current):
        return True
    before, after = _make_thumbnail(previous), _make_thumbnail(current)
    contrast = max(before.std(), after.std(), MIN_CONTRAST)
    return bool(np.abs(after - before).mean() > SCENE_CUT_THRESHOLD * contrast)


def _make_thumbnail(pixels: Image) -> Image:
    """Return a small grey copy with mean 1, so that an exposure change is not a scene cut."""
    image = pixels[0] if pixels.ndim == 4 else pixels
    step = min(image.shape[:2]) // (4 * THUMBNAIL_PX) | 1  # odd, to sample all mosaic filters
    grey = image[::step, ::step, image.shape[2] // 2].astype(np.float32) + 1
    small: Image = cv2.resize(grey, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return small / float(small.mean())


def get_sample_indices(frame_count: int) -> list[int]:
    """Return up to `SAMPLE_COUNT` evenly spaced frame indices, including the first and last."""
    return sorted({int(index) for index in np.linspace(0, frame_count - 1, SAMPLE_COUNT)})


def open_stack_clip(stack: FrameStack, path: Path, overrides: InputOverrides) -> Clip:
    samples = [stack.read(index) for index in get_sample_indices(stack.frame_count)]
    input_format, first = _detect_format(samples, overrides, path), samples[0]

    def read_frames() -> Iterator[ClipFrame]:
        for index in range(stack.frame_count):
            pixels = stack.read(index) if index else first
            frame = input_format.make_frame(pixels, path, index / overrides.fps)
            if stack.frame_count == 1:
                yield _create_photo_frame((path,), frame, pixels, input_format)
            else:
                yield ClipFrame(frame)

    description = (
        f"{format_count(stack.frame_count, 'frame')}: {input_format.describe_pixels(first, path)}"
    )
    return Clip(description, read_frames, stack.frame_count, overrides.fps, (path,))
