"""`pdprior-cam record`: save a camera's raw frames."""

from contextlib import closing, suppress
from pathlib import Path

import click

from app.commands.options import add_input_options, add_layout_option
from app.commands.terminal import create_progress_bar, handle_termination, print_message
from capture.files.clip import format_count
from capture.frame import Encoding, InputError, Layout, Sensor


@click.command("record")
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--source", default="auto", help="auto, demo, a camera's name or id, or a file or directory."
)
@click.option("--frames", type=click.IntRange(min=1), metavar="N", help="Stop after N frames.")
@add_input_options
@add_layout_option
def record_command(
    output: Path,
    source: str,
    frames: int | None,
    sensor: Sensor | None,
    encoding: Encoding | None,
    layout: Layout | None,
) -> None:
    """Save raw frames for `process`, losslessly, until Ctrl-C.

    OUTPUT is a recording, such as take.pdrec, which keeps the timestamps and the sensor's
    metadata; or an .npy stack, which keeps only the pixels.
    """
    from app.export.recorder import open_recorder
    from capture.files.source import FileSource
    from capture.sources import SourceSpec, open_source

    with (
        handle_termination(),
        closing(open_source(SourceSpec(source, sensor, encoding, layout))) as camera,
        open_recorder(output, camera.files if isinstance(camera, FileSource) else ()) as recorder,
        suppress(KeyboardInterrupt),
    ):
        print_message(f"Recording {camera.name}. Ctrl-C stops it.")
        with create_progress_bar(frames) as progress_bar:
            while recorder.frame_count != frames:
                recorder.add_frame(camera.read(), camera.name)
                progress_bar.update()
    if not recorder.frame_count:
        raise InputError("Recording was stopped before the first frame, so nothing was saved.")
    print_message(f"Saved {format_count(recorder.frame_count, 'frame')} to {output}.")
