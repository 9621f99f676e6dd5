"""Opens a video container, and reads its packets on one timeline that starts at 0."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from capture.files.clip import MAX_PIXELS, CorruptFileError

# Playlist formats are excluded, because they reference other files and URLs.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,gif"
MAX_BACKWARD_STEP_S = 0.1  # a larger one is a reset, as between concatenated files
MAX_MPEG_GAP_S = 10  # in MPEG streams a longer gap is a reset too, as in FFmpeg's own tool


def open_container(path: Path) -> InputContainer:
    options = {"format_whitelist": CONTAINERS, "max_pixels": str(MAX_PIXELS)}
    try:
        return av.open(str(path.absolute()), options=options)
    except av.FFmpegError as error:
        raise CorruptFileError(path, error.strerror) from error


def get_start_time_s(container: InputContainer) -> Fraction:
    """Return the container's start time, the common origin of video and audio timestamps."""
    return Fraction(container.start_time or 0, av.time_base)


def demux_packets(container: InputContainer) -> Iterator[av.Packet[Any]]:
    """Yield all packets with the start time subtracted, and with timestamp resets removed.

    The first stream to reach a reset sets the offset for all, which keeps them synchronized.
    """
    name = container.format.name
    has_edit_lists = name.startswith("mov")  # their discarded packets also step backwards
    max_gap_s = MAX_MPEG_GAP_S if name.startswith("mpeg") else float("inf")
    offsets_s, end_s = [-float(get_start_time_s(container))], 0.0
    reset_counts: Counter[int] = Counter()
    last_dts_s: dict[int, float] = {}
    for packet in container.demux():
        index, offset_s = packet.stream_index, offsets_s[-1]
        if packet.stream and packet.stream.type in ("video", "audio") and packet.size:
            time_base_s = float(packet.time_base)
            if packet.dts is not None and not has_edit_lists:
                dts_s = packet.dts * time_base_s
                step_s, last_dts_s[index] = dts_s - last_dts_s.get(index, dts_s), dts_s
                reset_counts[index] += not -MAX_BACKWARD_STEP_S <= step_s <= max_gap_s
            if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None:
                if reset_counts[index] == len(offsets_s):
                    offsets_s.append(end_s - timestamp * time_base_s)
                offset_s = offsets_s[reset_counts[index]]
                end_s = max(end_s, (timestamp + (packet.duration or 0)) * time_base_s + offset_s)
        if packet.pts is not None:
            packet.pts += round(offset_s / float(packet.time_base))
        if packet.dts is not None:
            packet.dts += round(offset_s / float(packet.time_base))
        yield packet
