"""`pdprior-cam process`: every frame of a file or directory, in order.

NumPy, OpenCV and the pipeline are imported inside functions, so that `--help` is fast.
"""

from pathlib import Path

import click

from app import paper_extra
from app.commands.options import (
    add_file_options,
    add_image_options,
    add_paper_options,
    create_enum_choice,
)
from app.commands.terminal import create_progress_bar, handle_termination, print_message
from capture.files.clip import InputOverrides
from capture.frame import InputError
from pipeline.options import Options, PaperOptions, Preset, Prior, Region

EXAMPLES = """\b
Examples:
  pdprior-cam process mosaic.png clean.png
  pdprior-cam process call.mp4 clean.mp4 --preset best
  pdprior-cam process frames/ clean/ --plain --layers layers/
  pdprior-cam process frame.raw clean.png --raw-size 2448x2048
"""


@click.command("process", epilog=EXAMPLES)
@click.argument("input_path", metavar="INPUT", type=click.Path(path_type=Path))
@click.argument("output")
@add_image_options
@click.option(
    "--plain",
    is_flag=True,
    help="No exposure, white balance, colour matrix or crop; only the sRGB curve.",
)
@click.option(
    "--region",
    type=create_enum_choice(Region),
    default=Region.LENSES,
    help="frame processes the whole image, with or without a face, for windows and display cases.",
)
@click.option(
    "--layers",
    "layers_path",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Also write DoLP, AoLP, the lens mask, reflection and transmission: to a directory, or "
    "as linear floats to an .npz file.",
)
@click.option(
    "--layer-format",
    type=click.Choice(["png", "tiff"], case_sensitive=False),
    help="For a --layers directory: png (the default) to view, or tiff for linear floats.",
)
@click.option(
    "--16-bit",
    "is_16_bit",
    is_flag=True,
    help="Write 16 bits to PNG, TIFF or .npy. An ordinary photo keeps its depth without this.",
)
@click.option(
    "--strip-metadata",
    is_flag=True,
    help="Do not copy EXIF, XMP, DPI, or a video's tags, chapters and cover. "
    "They may hold the location.",
)
@add_file_options
@add_paper_options
def process_command(
    input_path: Path,
    output: str,
    preset: Preset | None,
    prior: Prior | None,
    strength: float | None,
    size_wh: tuple[int, int] | None,
    plain: bool,
    region: Region,
    layers_path: Path | None,
    layer_format: str | None,
    is_16_bit: bool,
    strip_metadata: bool,
    overrides: InputOverrides,
    paper: PaperOptions,
) -> None:
    """Remove the glare from a photo, a sequence or a video.

    INPUT is a polarization mosaic, one of a set of four angle images, a directory of either, an
    .npy stack, a recording, or an ordinary photo or video. OUTPUT is an image, a video, an .npy
    stack, or a directory that receives each photo under its own name, or one PNG for each frame.
    """
    from app.export.conversion import convert_file

    is_archive = layers_path is not None and layers_path.suffix.lower() == ".npz"
    options = Options(
        preset=preset or Options.preset,
        prior=prior or Options.prior,
        strength=Options.strength if strength is None else strength,
        size_wh=size_wh,
        plain=plain,
        region=region,
        paper=paper,
        layers=layers_path is not None,
        float_layers=is_archive or layer_format == "tiff",
        bit_depth=16 if is_16_bit else 8,
    )
    if layer_format and (is_archive or not layers_path):
        raise InputError("--layer-format needs --layers with a directory.")
    if paper != PaperOptions() and preset is not Preset.PAPER:
        raise InputError("The options marked `paper` in --help need --preset paper.")
    if preset is Preset.PAPER and not paper_extra.is_installed():
        raise InputError(paper_extra.INSTALL_HINT)
    with handle_termination(), create_progress_bar(None) as progress_bar:

        def show_progress(done_count: int, total_count: int | None) -> None:
            progress_bar.total = total_count
            progress_bar.update(done_count - progress_bar.n)

        convert_file(
            input_path,
            output,
            options,
            overrides=overrides,
            layers_path=layers_path,
            keeps_metadata=not strip_metadata,
            report_progress=show_progress,
            report_message=print_message,
        )
