"""Copies a video's tags and chapters, and finds those that the output container did not keep."""

import re
from collections.abc import Mapping
from pathlib import Path

from av.container import InputContainer, OutputContainer
from av.stream import Stream

from capture.files.formats.demuxer import get_start_time_s, open_container

# Tags that describe the input's encoding, and would be wrong in the output.
STALE_TAG_PATTERN = re.compile(
    r"(encoder|software|\w+_brands?|minor_version|vendor_id|rotate|duration|bps|number_of_\w+"
    r"|_statistics\w+)(-\w+)?",
    re.IGNORECASE,
)


def select_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Keys are lowered, because Matroska stores them in upper case."""
    return {key.lower(): tags[key] for key in tags if not STALE_TAG_PATTERN.fullmatch(key)}


def copy_metadata(
    source: InputContainer, target: OutputContainer, streams: Mapping[int, Stream]
) -> None:
    """Copy the chapters, and the tags of the container and of `streams`, keyed by input index."""
    target.metadata.update(select_tags(source.metadata))
    for index, stream in streams.items():
        tags = select_tags(source.streams[index].metadata)
        if "name" in tags:  # FFmpeg reads an MP4's track title as "name", and writes "title"
            tags.setdefault("title", tags.pop("name"))
        stream.metadata.update(tags)
    chapters = source.chapters()
    for chapter in chapters:
        offset = round(get_start_time_s(source) / chapter["time_base"])
        chapter["start"] = max(chapter["start"] - offset, 0)
        chapter["end"] -= offset
    target.set_chapters([chapter for chapter in chapters if chapter["end"] >= chapter["start"]])


def list_dropped_metadata(source: InputContainer, output_path: Path) -> list[str]:
    """Compare by value, because containers rename tags and move them between streams."""
    with open_container(output_path) as output:
        written = {value for _, value in _list_tags(output)}
        names = ["chapters"] if source.chapters() and not output.chapters() else []
    keys = dict.fromkeys(key.lower() for key, value in _list_tags(source) if value not in written)
    return names + [f"tag {key}" for key in keys]


def _list_tags(container: InputContainer) -> list[tuple[str, str]]:
    """Return the container's tags, and the titles and timecodes of its streams."""
    return list(select_tags(container.metadata).items()) + [
        (key, value)
        for stream in container.streams
        for key, value in stream.metadata.items()
        if key.lower() in ("title", "name", "timecode")
    ]
