"""Compresses a disk image into Apple's UDIF format (UDZO), on hosts without hdiutil."""

import plistlib
import struct
import zlib
from pathlib import Path

SECTOR_BYTES = 512
CHUNK_SECTORS = 2048
ZLIB_CHUNK, END_CHUNK = 0x80000005, 0xFFFFFFFF  # chunk types
WHOLE_DISK = 0xFFFFFFFE
CHUNK = struct.Struct(">I4xQQQQ")  # type, first sector, sector count, offset, length
BLOCK_TABLE = struct.Struct(">4sIQQQII24x136sI")
TRAILER = struct.Struct(">4sIII8xQQ16xII16x136sQQ120x136sIQ12x")


def pack_checksum(crc32: int) -> bytes:
    return struct.pack(">III124x", 2, 32, crc32)  # type 2 is CRC-32, of 32 bits


def compress_image(image: Path, dmg: Path, level: int) -> None:
    chunks, sector_count, image_crc, compressed_crc = [], 0, 0, 0
    with image.open("rb") as source, dmg.open("wb") as output:
        while raw := source.read(CHUNK_SECTORS * SECTOR_BYTES):
            compressed, chunk_sector_count = zlib.compress(raw, level), len(raw) // SECTOR_BYTES
            chunks.append(
                CHUNK.pack(
                    ZLIB_CHUNK, sector_count, chunk_sector_count, output.tell(), len(compressed)
                )
            )
            output.write(compressed)
            sector_count += chunk_sector_count
            image_crc, compressed_crc = (
                zlib.crc32(raw, image_crc),
                zlib.crc32(compressed, compressed_crc),
            )
        length = output.tell()
        chunks.append(CHUNK.pack(END_CHUNK, sector_count, 0, length, 0))

        extent = (0, sector_count, 0, CHUNK_SECTORS + 8, WHOLE_DISK)
        table = BLOCK_TABLE.pack(b"mish", 1, *extent, pack_checksum(image_crc), len(chunks))
        name = "whole disk (unknown partition : 0)"
        entry = {"Attributes": "0x0050", "ID": "0", "Name": name, "CFName": name}
        xml = plistlib.dumps(
            {"resource-fork": {"blkx": [entry | {"Data": table + b"".join(chunks)}]}}
        )
        output.write(xml)

        data_fork = (
            0,
            length,
            1,
            1,
            pack_checksum(compressed_crc),
        )  # offset, length, segment 1 of 1
        master_checksum = pack_checksum(zlib.crc32(struct.pack(">I", image_crc)))
        output.write(
            TRAILER.pack(
                b"koly",
                4,
                TRAILER.size,
                1,
                *data_fork,
                length,
                len(xml),
                master_checksum,
                2,
                sector_count,
            )
        )
