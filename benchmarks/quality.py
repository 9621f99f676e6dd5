"""Glare removal on the project's simulator: each preset and baseline, as Markdown tables.

    python -m benchmarks.quality --sheet sheet.png

Every figure is simulated. docs/benchmarks.md explains the scenes and the measures.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import click
import cv2
import numpy as np
import PIL.Image
from tqdm import tqdm

from benchmarks.baselines import render_baselines
from benchmarks.scoring import extract_eye_regions, score_video
from capture.frame import Image, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import SimulatedFrame, film
from capture.simulator.motion import CYCLE_S
from capture.simulator.portrait import Glasses, from_photo
from capture.simulator.scenes import SCENES
from pipeline.options import Options, Preset, Prior
from pipeline.pipeline import Pipeline

FRAME_COUNT = 60
SHEET_FRAME_INDEX = 47
PLAIN = Options(plain=True, size_wh=None)
CAMERAS = {
    Sensor.COLOUR: Camera(),
    Sensor.MONO: Camera(Sensor.MONO),
    Sensor.ORDINARY: Camera(Sensor.ORDINARY, exposure=0.8),  # no headroom for glare
}
NO_GLARE = "no-glare"
METRIC_DECIMALS = {  # in the order of `Score`'s fields, then of `score_recognition`'s result
    "PSNR, dB": 1,
    "First frame, dB": 1,
    "Worst frame, dB": 1,
    "Outside the lenses, dB": 1,
    "Flicker, grey levels": 2,
    "Blink shown": 2,
    "Face quality": 3,
    "Distance from the clean face": 3,
}

# By scene, then by method, in the order of `METRIC_DECIMALS`.
type Scores = dict[str, dict[str, tuple[float, ...]]]


def run_pipeline(sequence: Iterable[SimulatedFrame], options: Options = PLAIN) -> list[Image]:
    """Return a new pipeline's output images. Raise any `Result.error`, so that it is not scored."""
    pipeline, images = Pipeline(), []
    for simulated in sequence:
        result = pipeline.process(simulated.frame, options)
        if result.error:
            raise result.error
        images.append(result.image)
    return images


def render_methods(
    sequence: Sequence[SimulatedFrame], presets: Iterable[Preset], prior: Prior
) -> dict[str, list[Image]]:
    """Return the output video of each baseline, of strength 0 and of each preset, by name."""
    frames = [render_baselines(simulated) for simulated in sequence]
    videos = {name: [frame[name] for frame in frames] for name in frames[0]}
    videos["strength 0"] = run_pipeline(sequence, replace(PLAIN, strength=0))
    for preset in presets:
        # The paper preset needs polarization input.
        if preset is not Preset.PAPER or sequence[0].frame.sensor is not Sensor.ORDINARY:
            videos[preset] = run_pipeline(sequence, replace(PLAIN, preset=preset, prior=prior))
    return videos


def format_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    titles = list(header)
    lines = [titles, ["---"] + ["---:"] * (len(titles) - 1), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def format_report(scores: Scores) -> str:
    """Return Markdown tables of PSNR by scene, and of each metric's mean over scenes with glare."""
    names = list(next(iter(scores.values())))
    scene_rows = [
        [scene, *(f"{row[name][0]:.1f}" for name in names)] for scene, row in scores.items()
    ]
    text = format_table(["PSNR in the lenses, dB", *names], scene_rows)
    if glare_scores := [list(row.values()) for scene, row in scores.items() if scene != NO_GLARE]:
        means = zip(METRIC_DECIMALS.items(), np.nanmean(glare_scores, axis=0).T, strict=False)
        rows = [[title, *(f"{x:.{decimals}f}" for x in row)] for (title, decimals), row in means]
        text += "\n" + format_table(
            [f"Mean of {len(glare_scores)} scenes with glare", *names], rows
        )
    return text


def render_sheet_row(
    scene: str, videos: dict[str, list[Image]], sequence: Sequence[SimulatedFrame]
) -> Image:
    """Return captioned tiles of the nearest wearer's eyes, from the truth and each of `videos`."""
    simulated = replace(
        sequence[SHEET_FRAME_INDEX], eyes_xy=sequence[SHEET_FRAME_INDEX].eyes_xy[-1:]
    )
    images = {name: video[SHEET_FRAME_INDEX] for name, video in videos.items()}
    tiles = []
    for caption, image in {f"{scene}: truth": simulated.truth, **images}.items():
        tile = cv2.resize(
            extract_eye_regions(image, simulated, simulated),
            (216, 126),
            interpolation=cv2.INTER_CUBIC,
        )
        tiles.append(
            cv2.putText(tile, caption, (4, 120), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255,) * 3)
        )
    return np.hstack(tiles)


@click.command(help=__doc__)
@click.option(
    "--scene", "scenes", type=click.Choice(list(SCENES)), multiple=True, default=list(SCENES)
)
@click.option(
    "--preset",
    "presets",
    type=click.Choice(Preset, case_sensitive=False),
    multiple=True,
    default=list(Preset),
)
@click.option(
    "--prior",
    type=click.Choice(Prior, case_sensitive=False),
    default=Options.prior,
    show_default=True,
    help="The prior of every preset but paper.",
)
@click.option(
    "--sensor",
    "sensors",
    type=click.Choice(Sensor, case_sensitive=False),
    multiple=True,
    default=[Sensor.COLOUR, Sensor.ORDINARY],
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Varies noise, poses and screens.")
@click.option(
    "--portrait",
    type=(click.Path(exists=True, dir_okay=False), float, float, float, float),
    metavar="PHOTO X Y X Y",
    help="Draw glasses on this face, given its eyes' centres, leftmost first.",
)
@click.option("--recognition", is_flag=True, help="Needs benchmarks/recognition.txt.")
@click.option("--sheet", type=click.Path(path_type=Path), help="Write a contact sheet per sensor.")
def main(
    scenes: Sequence[str],
    presets: Sequence[Preset],
    prior: Prior,
    sensors: Sequence[Sensor],
    seed: int,
    portrait: tuple[str, float, float, float, float] | None,
    recognition: bool,
    sheet: Path | None,
) -> None:
    cv2.setNumThreads(1)
    if recognition:
        from benchmarks.recognition import score_recognition
    selected_scenes = {name: SCENES[name] for name in scenes}
    if portrait:
        rgb = np.array(PIL.Image.open(portrait[0]).convert("RGB"))
        face = from_photo(rgb, np.reshape(portrait[1:], (2, 2)), Glasses())
        # Photographs have no alpha mask, so several wearers would occlude each other.
        single_wearer_scenes = {
            name: scene for name, scene in selected_scenes.items() if len(scene.wearers) == 1
        }
        selected_scenes = {
            name: scene.worn(portrait=lambda: face) for name, scene in single_wearer_scenes.items()
        }

    for sensor in sensors:
        scores: Scores = {}
        sheet_rows = []
        for name, scene in tqdm(selected_scenes.items(), desc=sensor, leave=False, disable=None):
            sequence = list(film(scene, FRAME_COUNT, CAMERAS[sensor], seed, start_s=seed * CYCLE_S))
            videos = render_methods(sequence, presets, prior)
            scores[name] = {
                method: astuple(score_video(video, sequence))
                + (score_recognition(video, sequence) if recognition else ())
                for method, video in videos.items()
            }
            sheet_rows.append(render_sheet_row(name, videos, sequence))
        click.echo(f"### {sensor.capitalize()} sensor\n\n{format_report(scores)}")
        if sheet:
            PIL.Image.fromarray(np.vstack(sheet_rows)).save(
                sheet.with_stem(f"{sheet.stem}-{sensor}")
            )


if __name__ == "__main__":
    main()
