"""Reader for image files. Pillow parses the header; OpenCV decodes most, as it keeps 16-bit RGB."""

import logging
import re
import warnings
from pathlib import Path

import cv2
import numpy as np
import pi_heif
import PIL.Image
from PIL import ExifTags, ImageOps

from capture.files import icc
from capture.files.clip import CorruptFileError, FrameStack, InputOverrides, check_size
from capture.files.colour import LEVELS, SRGB, ColourSpace, create_tagged_space
from capture.files.detection import convert_to_unsigned
from capture.frame import Image, InputError

FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".jpg", ".jpeg", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".pgm", ".ppm"), "PPM"),
    **{".png": "PNG", ".bmp": "BMP", ".webp": "WEBP", ".avif": "AVIF"},
}
"""The formats that are both read and written."""
HEIF_SUFFIXES = (".heic", ".heif", ".hif")
SUFFIXES = (*FORMATS_BY_SUFFIX, *HEIF_SUFFIXES)
FORMATS = (*dict.fromkeys(FORMATS_BY_SUFFIX.values()), "HEIF")
# Pillow's AVIF decoder raises RuntimeError.
DECODE_ERRORS = (OSError, SyntaxError, ValueError, TypeError, IndexError, EOFError, RuntimeError)
IMREAD_FLAGS = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
HEADER_BYTES = 4096
# Pillow does not report these H.273 codes of the primaries and the transfer function.
COLOUR_CODE_PATTERNS = {
    **dict.fromkeys(("AVIF", "HEIF"), re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)),
    "PNG": re.compile(rb"\0\0\0\x04cICP(.)(.)", re.DOTALL),
}
SRGB_PNG_GAMMA_RANGE = (0.44, 0.47)  # 1 / 2.2 stands for sRGB

pi_heif.register_heif_opener()
PIL.Image.MAX_IMAGE_PIXELS = None  # `check_size` is stricter and has a clearer message
warnings.filterwarnings("ignore", module=r"PIL\.")  # they concern unused metadata
logging.getLogger("PIL").addHandler(logging.NullHandler())  # Pillow logs errors that it also raises


def open_header(path: Path) -> PIL.Image.Image:
    return PIL.Image.open(path, formats=FORMATS)


def search_header(path: Path, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
    with path.open("rb") as file:
        return pattern.search(file.read(HEADER_BYTES))


def open_image(path: Path, overrides: InputOverrides) -> FrameStack:
    """Open a single image, or the pages of a TIFF. Their pixels are in `read_colour_space`."""
    try:
        with open_header(path) as header:
            page_count = _count_pages(header, path)
            profile = header.info.get("icc_profile")
            needs_pillow, is_heif = _needs_pillow_decoder(header), header.format == "HEIF"
            header.verify()  # otherwise libpng prints its errors to stderr
    except PIL.UnidentifiedImageError as error:
        raise InputError(
            f"{path} is cut short, or is not a supported image, video, .npy stack or "
            "recording: save it again, such as in PNG."
        ) from error
    except PermissionError, FileNotFoundError:
        raise
    except DECODE_ERRORS as error:
        raise CorruptFileError(path, error) from error

    def read(page: int) -> Image:
        try:
            if needs_pillow:
                pixels = _decode_with_pillow(path, page)
            else:
                pixels = _decode_heif(path) if is_heif else _decode_with_opencv(path, page)
        except DECODE_ERRORS as error:
            raise CorruptFileError(path, " ".join(str(error).split())) from error
        if pixels.shape[2] == 4:
            return icc.convert_with_littlecms(PIL.Image.fromarray(pixels, "CMYK"), profile)
        if pixels.shape[2] == 1 or not profile or icc.parse_profile(profile):
            return pixels
        if pixels.dtype == np.uint8:
            return icc.convert_with_littlecms(PIL.Image.fromarray(pixels), profile)
        if overrides.encoding or overrides.quadrants_deg or overrides.bits:
            return pixels
        image = PIL.Image.fromarray(cv2.convertScaleAbs(pixels, alpha=1 / 257))
        return icc.convert_with_littlecms(image, profile) * np.uint16(257)

    return FrameStack(page_count, read)


def read_colour_space(path: Path) -> ColourSpace:
    """Return the space of a file that `open_image` accepts, after that function's conversions."""
    with open_header(path) as header:
        info, pattern = header.info, COLOUR_CODE_PATTERNS.get(header.format or "")
    if profile := info.get("icc_profile"):
        return (header.mode != "CMYK" and icc.parse_profile(profile)) or SRGB
    if pattern and (codes := search_header(path, pattern)):
        return create_tagged_space(ord(codes[1]), ord(codes[2]), is_video=False)
    gamma, (low, high) = info.get("gamma"), SRGB_PNG_GAMMA_RANGE
    if isinstance(gamma, float) and gamma and "srgb" not in info and not low < gamma < high:
        return ColourSpace(LEVELS ** (1 / gamma))
    return SRGB


def _needs_pillow_decoder(header: PIL.Image.Image) -> bool:
    """OpenCV may lack AVIF, ignores CMYK profiles, and premultiplies an 8-bit TIFF's alpha."""
    if header.format == "TIFF" and header.mode == "RGBA":
        return bool(np.max(header.getexif()[ExifTags.Base.BitsPerSample]) == 8)
    return header.format == "AVIF" or header.mode == "CMYK"


def _decode_with_pillow(path: Path, page: int) -> Image:
    """Return uint8 RGB, or CMYK in four channels."""
    with open_header(path) as image:
        image.seek(page)
        ImageOps.exif_transpose(image, in_place=True)
        return np.array(image if image.mode in ("RGB", "CMYK") else image.convert("RGB"))


def _decode_heif(path: Path) -> Image:
    """Return the primary image, upright. 10 or 12 bits are left-aligned in uint16."""
    # The array does not own its memory, so `heif_file` must stay referenced until the copy.
    heif_file = pi_heif.open_heif(path, convert_hdr_to_8bit=False)
    pixels = np.atleast_3d(np.asarray(heif_file))
    return pixels[..., : 3 if pixels.shape[2] > 2 else 1].copy()


def _decode_with_opencv(path: Path, page: int) -> Image:
    pixels = convert_to_unsigned(_decode_page(path, page), path)
    if pixels.ndim == 2:
        return pixels[..., None]
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _count_pages(header: PIL.Image.Image, path: Path) -> int:
    """Count the leading TIFF pages of equal size and mode. Later pages are thumbnails."""
    check_size(path, *header.size)
    if header.format in ("PNG", "WEBP", "AVIF") and getattr(header, "is_animated", False):
        raise InputError(f"{path} is an animation: save it as a video or a folder of frames.")
    if header.format != "TIFF":
        return 1
    first, page_count = (header.size, header.mode), getattr(header, "n_frames", 1)
    for page in range(1, page_count):
        header.seek(page)
        if (header.size, header.mode) != first:
            return page
    return page_count


def _decode_page(path: Path, page: int) -> Image:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    data = np.memmap(path, mode="r")  # cv2.imread fails on non-ASCII paths on Windows
    try:
        if page:
            for pixels in cv2.imdecodemulti(data, IMREAD_FLAGS, None, (page, page + 1))[1]:
                return pixels
        elif (first := cv2.imdecode(data, IMREAD_FLAGS)) is not None:
            return first
    except cv2.error as error:
        raise CorruptFileError(path, "its pixels cannot be decoded") from error
    raise CorruptFileError(path, "its pixels cannot be decoded")
