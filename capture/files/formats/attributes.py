"""Reads what an image file holds besides its colour values."""

import mmap
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps, JpegImagePlugin

from capture.files.formats.images import (
    DECODE_ERRORS,
    open_header,
    read_colour_space,
    search_header,
)
from capture.frame import Image

# The tags of the first EXIF directory that do not describe how the pixels are stored.
DESCRIPTIVE_TAGS = (
    *("DocumentName", "ImageDescription", "Make", "Model", "Software", "DateTime", "Artist"),
    *("HostComputer", "Copyright", "Rating", "RatingPercent"),
    *("XPTitle", "XPComment", "XPAuthor", "XPKeywords", "XPSubject"),
)
# These hold file offsets or describe the input's pixels. A maker note may also hold a preview.
STALE_EXIF_TAGS = ("MakerNote", "ExifInteroperabilityOffset", "ExifImageWidth", "ExifImageHeight")
# XMP properties that hold the orientation or a preview, or refer to data appended to the file.
STALE_XMP_NAMES = (
    rb"tiff:Orientation|(?:xmp|xap):Thumbnails|xmpNote:HasExtendedXMP|Container:Directory"
    rb"|(?:hdrgm|GImage|GDepth):\w+|GCamera:(?:MotionPhoto|MicroVideo)\w*"
)
STALE_XMP_PATTERN = re.compile(
    rb"""\s(?:%b)\s*=\s*(?:"[^"]*"|'[^']*')|<(%b)\b[^>]*?(?:/>|>.*?</\1>)"""
    % (STALE_XMP_NAMES, STALE_XMP_NAMES),
    re.DOTALL,
)
IPTC_RESOURCE_ID, IPTC_TIFF_TAG = 0x0404, 33723
PNG_METADATA_PATTERN = re.compile(rb"eXIf|tEXt|zTXt|iTXt")
# The code counts of the standard AC luminance table (ITU-T T.81, K.3.3.2).
STANDARD_HUFFMAN_COUNTS = bytes((0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125))
HUFFMAN_SEARCH_BYTES = 1024  # the tables are at the end of a JPEG's header
HEIF_DEPTH_PATTERN = re.compile(rb"pixi\0{4}[\x01\x03]([\x0a\x0c])")


@dataclass(frozen=True)
class ImageAttributes:
    alpha: Image | None = None  # (rows, columns) uint8 or uint16, with the orientation applied
    is_grey: bool = False
    jpeg_options: dict[str, Any] | None = None  # the keywords of `Image.save` that a JPEG had
    # By the name that the user sees: EXIF, XMP, IPTC, comment (all bytes), DPI, and text chunks.
    metadata: dict[str, Any] = field(default_factory=dict)
    unreadable_names: tuple[str, ...] = ()  # what the file holds, and no output can get


def read_attributes(path: Path, is_16_bit: bool, is_converted: bool) -> ImageAttributes:
    """Return the attributes for an upright copy of the photo, without any preview image.

    `is_converted` says that the copy is converted from the photo's ICC profile to sRGB.
    """
    colour_space = read_colour_space(path)
    with open_header(path) as image:
        is_converted |= "icc_profile" in image.info and not colour_space.profile
        jpeg_options = _read_jpeg_options(image)
        if image.format == "PNG" and _has_trailing_metadata(path):
            image.load()  # Pillow reaches those chunks only by decoding the pixels
        exif = _encode_portable_exif(image, not is_converted)
        info = image.info
        dpi = info.get("dpi")
        if image.format == "TIFF" and ExifTags.Base.XResolution not in image.getexif():
            dpi = None  # Pillow reports 1
        metadata = {
            "EXIF": exif,
            "XMP": STALE_XMP_PATTERN.sub(b"", info.get("xmp") or b""),
            "IPTC": info.get("photoshop", {}).get(IPTC_RESOURCE_ID),
            "comment": image.format in ("JPEG", "MPO") and info.get("comment"),
            "DPI": dpi and all(0 < value < 2**16 for value in dpi) and tuple(map(float, dpi)),
            "text chunks": image.format == "PNG" and _select_text_chunks(info),
        }
        is_unreadable = {
            "CMYK": image.mode == "CMYK",
            "ICC profile": info.get("icc_profile") and not colour_space.profile,
            "colour space": not colour_space.profile and not colour_space.is_srgb,
            "bit depth": image.format == "AVIF" and search_header(path, HEIF_DEPTH_PATTERN),
            "gain map or depth map": image.format == "MPO"
            or info.get("aux")
            or info.get("depth_images"),
            "EXIF": exif is None,
            "IPTC": image.format == "TIFF" and IPTC_TIFF_TAG in image.getexif(),
        }
        return ImageAttributes(
            _read_alpha(image, path, is_16_bit) if image.has_transparency_data else None,
            PIL.Image.getmodebase(image.mode) == "L" or colour_space.is_grey,
            jpeg_options,
            {name: value for name, value in metadata.items() if value},
            tuple(name for name, value in is_unreadable.items() if value),
        )


def _read_jpeg_options(image: PIL.Image.Image) -> dict[str, Any] | None:
    """Return None for CMYK or another format. The file position must be the header's end."""
    if not isinstance(image, JpegImagePlugin.JpegImageFile) or image.mode == "CMYK":
        return None
    assert image.fp
    image.fp.seek(max(image.fp.tell() - HUFFMAN_SEARCH_BYTES, 0))
    return {
        "qtables": image.quantization,
        "subsampling": max(JpegImagePlugin.get_sampling(image), 0),  # 0 is 4:4:4
        "progressive": "progressive" in image.info,
        "optimize": STANDARD_HUFFMAN_COUNTS not in image.fp.read(HUFFMAN_SEARCH_BYTES),
    }


def _has_trailing_metadata(path: Path) -> bool:
    """Return whether a PNG may have metadata chunks after its pixel data, as ImageMagick's do."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return bool(PNG_METADATA_PATTERN.search(data, data.find(b"IDAT")))


def _select_text_chunks(info: dict[Any, Any]) -> dict[str, str]:
    """Leave out the chunks that duplicate EXIF or XMP."""
    return {
        key: value
        for key, value in info.items()
        if isinstance(value, str) and not key.startswith(("XML:", "Raw profile", "exif:"))
    }


def _read_alpha(image: PIL.Image.Image, path: Path, is_16_bit: bool) -> Image:
    if is_16_bit and image.format in ("PNG", "TIFF"):  # Pillow reads 8 bits
        pixels = cv2.imdecode(np.memmap(path, mode="r"), cv2.IMREAD_UNCHANGED)
        if pixels is not None and pixels.shape[2:] == (4,):
            alpha = PIL.Image.fromarray(pixels[..., 3])
            if image.format == "PNG":  # OpenCV orients a TIFF itself
                alpha.info["exif"] = image.getexif().tobytes()
            return np.asarray(ImageOps.exif_transpose(alpha))
    return np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A"))


def _encode_portable_exif(image: PIL.Image.Image, keeps_colour_space: bool) -> bytes | None:
    """Return the EXIF without orientation and thumbnail, or None if it is corrupt."""
    try:
        # The PNG plugin's override would decode the pixels.
        source, exif = PIL.Image.Image.getexif(image), PIL.Image.Exif()
        tags = (ExifTags.Base[name] for name in DESCRIPTIVE_TAGS)
        exif.update({tag: source[tag] for tag in tags if tag in source})
        if details := dict(source.get_ifd(ExifTags.IFD.Exif)):
            has_interoperability_tags = ExifTags.IFD.Interop in details
            for name in STALE_EXIF_TAGS:
                details.pop(ExifTags.Base[name], None)
            if not keeps_colour_space:
                details[ExifTags.Base.ColorSpace] = 1  # sRGB
            elif has_interoperability_tags:  # cameras mark Adobe RGB there
                details[ExifTags.IFD.Interop] = source.get_ifd(ExifTags.IFD.Interop)
            exif[ExifTags.IFD.Exif] = details
        if location := source.get_ifd(ExifTags.IFD.GPSInfo):
            exif[ExifTags.IFD.GPSInfo] = location
        return exif.tobytes() if exif else b""
    except (*DECODE_ERRORS, struct.error, AttributeError):
        return None
