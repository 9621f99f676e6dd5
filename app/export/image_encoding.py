"""Encodes one image, with as many of its photo's attributes as the format holds."""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from PIL import PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import Base

from app.export.edit import Edit, crop_pixels
from capture.files.colour import MAX_LEVEL, SRGB, ColourSpace
from capture.files.formats.attributes import IPTC_RESOURCE_ID, ImageAttributes, read_attributes
from capture.files.formats.images import FORMATS_BY_SUFFIX
from capture.frame import Image, InputError

ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 1},
    "TIFF": {"compression": "tiff_lzw"},
    "WEBP": {"lossless": True, "exact": True},
    "AVIF": {"quality": 90, "subsampling": "4:4:4"},
}
FORMATS_BY_ATTRIBUTE = {
    **dict.fromkeys(("ICC profile", "EXIF", "XMP"), ("JPEG", "PNG", "TIFF", "WEBP", "AVIF")),
    **dict.fromkeys(("IPTC", "comment"), ("JPEG",)),
    "text chunks": ("PNG",),
    "DPI": ("JPEG", "PNG", "TIFF", "BMP"),
    "alpha": ("PNG", "TIFF", "WEBP", "AVIF"),
    "bit depth": ("PNG", "TIFF", "PPM"),
}
GREY_FORMATS = ("JPEG", "PNG", "TIFF")
MAX_JPEG_SEGMENT_BYTES = 65_500
MAX_8_BIT_MIDTONE = 0.35  # with more light at half scale, a curve is too linear for 8 bits
PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk
# Progressive and optimized JPEG take two passes, and up to 8 more bytes per pixel.
MAX_TWO_PASS_JPEG_PIXELS = 25_000_000
ONE_PASS_JPEG_OPTIONS = {"progressive": False, "optimize": False}


def encode_image(
    pixels: Image,
    suffix: str,
    colour_space: ColourSpace = SRGB,
    photo_path: Path | None = None,
    keeps_metadata: bool = True,
    edit: Edit | None = None,
) -> tuple[bytes | memoryview, list[str]]:
    """Return the file's content, and the names of the attributes that it lacks.

    `pixels` is (rows, columns, 1 or 3) uint8 or uint16 in `colour_space`. `edit` gives the crop
    of the alpha channel.
    """
    image_format, is_16_bit = FORMATS_BY_SUFFIX[suffix], pixels.dtype == np.uint16
    supported = {name for name, formats in FORMATS_BY_ATTRIBUTE.items() if image_format in formats}
    loses_depth = is_16_bit and "bit depth" not in supported
    if (loses_depth and colour_space.curve[MAX_LEVEL // 2] > MAX_8_BIT_MIDTONE) or (
        colour_space.is_grey and image_format not in GREY_FORMATS
    ):
        supported.discard("ICC profile")
    if "ICC profile" not in supported:
        pixels = colour_space.convert_to_srgb(pixels)
    attributes = ImageAttributes()
    if photo_path:
        is_converted = "ICC profile" not in supported and not colour_space.is_srgb
        attributes = read_attributes(photo_path, is_16_bit, is_converted)
    if (alpha := attributes.alpha) is not None:
        alpha = crop_pixels(alpha, edit.viewport, edit.size_wh) if edit else alpha
        if alpha.shape != pixels.shape[:2]:
            supported.discard("alpha")
    present: dict[str, Any] = (attributes.metadata if keeps_metadata else {}) | {
        "ICC profile": colour_space.profile,
        "alpha": alpha,
        "bit depth": 16 if is_16_bit else None,
    }
    present = {name: value for name, value in present.items() if value is not None}
    if image_format == "JPEG":
        segment_names = {"EXIF", "XMP", "IPTC"} & present.keys()
        supported -= {name for name in segment_names if len(present[name]) > MAX_JPEG_SEGMENT_BYTES}
    kept = {name: value for name, value in present.items() if name in supported}
    is_grey = suffix == ".pgm" or (attributes.is_grey and image_format in GREY_FORMATS)
    pixels = _arrange_channels(pixels, is_grey, kept.get("alpha"), 16 if "bit depth" in kept else 8)
    try:
        data = _encode_pixels(pixels, suffix, kept, attributes)
    except (ValueError, OSError, RuntimeError) as error:
        raise InputError(f"Cannot encode the image as {suffix} ({error}): use .png.") from error
    return data, [*(name for name in present if name not in kept), *attributes.unreadable_names]


def convert_bit_depth(pixels: Image, bit_depth: int) -> Image:
    if 8 * pixels.itemsize == bit_depth:
        return pixels
    if bit_depth == 16:
        return pixels * np.uint16(257)
    return cv2.convertScaleAbs(pixels, alpha=1 / 257).reshape(pixels.shape)


def _arrange_channels(pixels: Image, is_grey: bool, alpha: Image | None, bit_depth: int) -> Image:
    """Return (rows, columns) grey, or (rows, columns, channels) grey and alpha, RGB or RGBA."""
    pixels = convert_bit_depth(pixels, bit_depth)
    if pixels.shape[2] == 1:
        pixels = pixels[..., 0] if is_grey else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    elif is_grey:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if alpha is None:
        return pixels
    return np.dstack([pixels, convert_bit_depth(alpha, bit_depth)])


def _encode_pixels(
    pixels: Image, suffix: str, kept: dict[str, Any], attributes: ImageAttributes
) -> bytes | memoryview:
    image_format = FORMATS_BY_SUFFIX[suffix]
    # OpenCV's PNG encoder is faster than Pillow's, and its PPM encoder has 16 bits.
    if image_format in ("PNG", "PPM") and kept.keys() <= {"bit depth"}:
        stored = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        is_encoded, array = cv2.imencode(suffix, stored)
        if not is_encoded:
            raise MemoryError  # no size within `SIDE_RANGE_PX` exceeds these formats' limits
        return array.data
    # Pillow has no 16-bit RGB mode, and writes nested EXIF only to an uncompressed TIFF.
    if image_format == "TIFF" and kept.keys() & {"bit depth", "EXIF", "XMP"}:
        return encode_tiff(pixels, kept)
    if "bit depth" in kept:
        return _encode_16_bit_png(pixels, kept)
    options = ENCODER_OPTIONS.get(image_format, {})
    if image_format == "JPEG" and attributes.jpeg_options:
        options = attributes.jpeg_options
        if pixels.shape[0] * pixels.shape[1] > MAX_TWO_PASS_JPEG_PIXELS:
            options = options | ONE_PASS_JPEG_OPTIONS
    buffer = io.BytesIO()
    image, options = PIL.Image.fromarray(pixels), options | _get_pillow_options(kept)
    try:
        image.save(buffer, image_format, **options)
    except OSError:
        if not (options.get("progressive") or options.get("optimize")):
            raise
        # Pillow's buffer for two passes holds 2 bytes per pixel, which noise can exceed.
        image.save(buffer := io.BytesIO(), image_format, **options | ONE_PASS_JPEG_OPTIONS)
    return buffer.getbuffer()


def _get_pillow_options(kept: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `Image.save`. Each format ignores those of the others."""
    keywords = {"ICC profile": "icc_profile", "EXIF": "exif", "XMP": "xmp", "DPI": "dpi"}
    options = {
        keywords.get(name, name): kept[name] for name in kept.keys() & {*keywords, "comment"}
    }
    options["pnginfo"] = chunks = PngImagePlugin.PngInfo()
    for key, text in kept.get("text chunks", {}).items():
        chunks.add_text(key, text)
    if "XMP" in kept:
        chunks.add_itxt("XML:com.adobe.xmp", kept["XMP"])
    if iptc := kept.get("IPTC"):
        resource = struct.pack(">4sHHI", b"8BIM", IPTC_RESOURCE_ID, 0, len(iptc)) + iptc
        segment = b"Photoshop 3.0\0" + resource + b"\0" * (len(iptc) % 2)
        options["extra"] = struct.pack(">HH", 0xFFED, len(segment) + 2) + segment
    return options


def _encode_16_bit_png(pixels: Image, kept: dict[str, Any]) -> memoryview:
    """Put the 16-bit data around the metadata chunks of a one-pixel PNG from Pillow."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels[:1, :1].astype(np.uint8)).save(
        buffer, "PNG", **_get_pillow_options(kept)
    )
    template, (rows, columns) = buffer.getvalue(), pixels.shape[:2]
    colour_type = template[25]
    buffer = io.BytesIO()
    buffer.write(template[:8])
    header = struct.pack(">IIBB3x", columns, rows, 16, colour_type)
    PngImagePlugin.putchunk(buffer, b"IHDR", header)
    buffer.write(template[PNG_HEADER_BYTES : template.rindex(b"IDAT") - 4])
    lines = pixels.astype(">u2", order="C").reshape(rows, -1).view(np.uint8)
    filtered = np.insert(lines, 0, 2, axis=1)  # filter type 2: the difference from the line above
    filtered[1:, 1:] -= lines[:-1]
    PngImagePlugin.putchunk(buffer, b"IDAT", zlib.compress(filtered.data, 1))
    PngImagePlugin.putchunk(buffer, b"IEND")
    return buffer.getbuffer()


def encode_tiff(pixels: Image, kept: dict[str, Any]) -> bytes:
    """Encode unsigned or float `pixels` as one uncompressed strip after an EXIF structure."""
    rows, columns, channel_count = np.atleast_3d(pixels).shape
    tags = PIL.Image.Exif()
    tags.load(kept.get("EXIF", b""))
    tags.endian = "<"
    values: dict[int, Any] = {
        Base.ImageWidth: columns,
        Base.ImageLength: rows,
        Base.BitsPerSample: (8 * pixels.itemsize,) * channel_count,
        Base.Compression: 1,
        Base.PhotometricInterpretation: 2 if channel_count > 2 else 1,  # RGB or grey
        Base.StripOffsets: 0,  # Pillow adds the length of the tags
        Base.SamplesPerPixel: channel_count,
        Base.RowsPerStrip: rows,
        Base.StripByteCounts: pixels.nbytes,
        Base.SampleFormat: (3 if pixels.dtype.kind == "f" else 1,) * channel_count,
        Base.ExtraSamples: 2 if "alpha" in kept else None,  # not premultiplied
        Base.InterColorProfile: kept.get("ICC profile"),
        TiffImagePlugin.XMP: kept.get("XMP"),
        **dict(zip((Base.XResolution, Base.YResolution), kept.get("DPI", ()), strict=False)),
    }
    tags.update({tag: value for tag, value in values.items() if value is not None})
    return tags.tobytes().removeprefix(b"Exif\0\0") + np.ascontiguousarray(pixels).data
