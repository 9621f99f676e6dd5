"""Converts one input to one output, without the glare. It loads OpenCV and the pipeline."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from app.export.edit import create_edit, is_editable
from app.export.images import NUMBERED_IMAGE_GLOB
from app.export.layers import open_layer_writer
from app.export.output import accepts_edit, is_directory_output, is_video_output, open_output
from app.export.processing import process_frames
from app.export.summary import ConversionSummary
from app.export.writer import format_omissions
from capture.files.clip import (
    TONE_MAPPING_NOTE,
    Clip,
    ClipFrame,
    InputOverrides,
    VideoDecoding,
    format_count,
    is_out_of_memory,
)
from capture.files.reader import open_clip
from capture.frame import InputError
from pipeline.options import Options
from pipeline.result import Result

NO_OVERRIDES = InputOverrides()


class ConversionCancelledError(Exception):
    """`is_cancelled` returned True."""


def convert_file(
    input_path: Path,
    output: Path | str,
    options: Options,
    *,
    overrides: InputOverrides = NO_OVERRIDES,
    layers_path: Path | None = None,
    keeps_metadata: bool = True,
    report_progress: Callable[[int, int | None], None] = lambda done_count, total_count: None,
    report_message: Callable[[str], None] = lambda text: None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> ConversionSummary:
    """Write `input_path` without glare to `output`, in which a trailing slash means a directory.

    `options.size_wh` of None keeps the size of an ordinary photo or video. `report_progress`
    receives the number of frames written and the total, if known, and `report_message` the lines
    for the user. The callbacks may run on another thread.

    Bad input raises `InputError`. After any exception the output is as it was before the call,
    except that the readable photos of a directory are written.
    """
    for destination in filter(None, (Path(output), layers_path)):
        if destination.is_dir() and input_path.is_dir() and destination.samefile(input_path):
            raise InputError(f"{destination} is the input directory: choose another.")
    name = str(output)
    if options.bit_depth == 16 and is_video_output(name):
        raise InputError("--16-bit needs an image, a directory or an .npy file as the output.")
    decoding = VideoDecoding(not is_directory_output(name), is_video_output(name))
    clip = open_clip(input_path, overrides, decoding)
    is_edited = accepts_edit(name, clip) and is_editable(options)
    notes = (*clip.notes, *[TONE_MAPPING_NOTE] * (clip.is_hdr_video and not is_edited))
    report_message("\n".join((f"Reading {input_path} as {clip.description}.", *notes)))
    report_progress(0, clip.frame_count)
    is_photos = bool(clip.photo_readers) or clip.frame_count == 1
    summary = ConversionSummary(options, overrides, "photo" if is_photos else "frame")
    read_errors: list[InputError] = []
    numbered_count, has_photo = 0, False
    with ExitStack() as stack:
        add_layers = layers_path and stack.enter_context(
            open_layer_writer(layers_path, clip.files, is_still=clip.frame_count == 1)
        )
        write_frame = stack.enter_context(
            open_output(name, clip, is_edited, keeps_metadata, report_message)
        )

        def save_result(clip_frame: ClipFrame, result: Result) -> None:
            nonlocal numbered_count, has_photo
            photo = clip_frame.photo
            numbered_count += photo is None
            has_photo |= photo is not None and photo.is_ordinary
            if photo and clip_frame.description:
                report_message(f"  {photo.stem}: {clip_frame.description}")
            is_edit = is_edited and clip_frame.stored is not None
            image = create_edit(clip_frame.frame, result, options) if is_edit else result.image
            write_frame(image, clip_frame)
            if add_layers:
                add_layers(result.layers, photo)
            summary.record_frame(clip_frame.frame, result)
            report_progress(summary.frame_count, clip.frame_count)
            if is_cancelled():
                raise ConversionCancelledError

        process_frames(_read_frames(clip, read_errors), options, save_result, is_edited)
    if clip.video_path and not is_video_output(name):
        report_message(format_omissions(Path(output), ["any audio, subtitles, tags and timing"]))
    elif has_photo and not accepts_edit(name, clip):
        report_message(format_omissions(Path(output), ["any profile, alpha and metadata"]))
    heading = f"Wrote {format_count(summary.frame_count, 'frame')} to {output}."
    report_message("\n".join((heading, *summary.format_messages())))
    if numbered_count and is_directory_output(name):
        stale_count = len(list(Path(output).glob(NUMBERED_IMAGE_GLOB))) - numbered_count
        if stale_count > 0:
            count_text = format_count(stale_count, "older numbered picture")
            report_message(f"{output} also holds {count_text}.")
    if read_errors:
        raise InputError(
            f"Skipped {len(read_errors)} of {clip.frame_count} photos. "
            + " ".join(map(str, read_errors))
        )
    return summary


def _read_frames(clip: Clip, read_errors: list[InputError]) -> Iterator[ClipFrame]:
    """Yield the frames of `clip`. An unreadable photo is skipped, and added to `read_errors`."""
    if not clip.photo_readers:
        yield from clip.read_frames()
        return
    for read_photo in clip.photo_readers:
        try:
            yield read_photo()
        except InputError as error:
            if is_out_of_memory(error):
                raise
            read_errors.append(InputError(str(error)))  # the traceback would retain the pixels
    if len(read_errors) == len(clip.photo_readers):
        raise InputError(f"None of the {len(read_errors)} photos can be read. {read_errors[0]}")
