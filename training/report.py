"""Prints the validation scores of a network's weights for each third of the faces by skin tone."""

from pathlib import Path

import click
import numpy as np
import torch

from training.network import ARCHITECTURES, PriorNetwork
from training.synthesis.renderer import ClipRenderer
from training.validation import format_scores, validate_network

TONE_NAMES = ("darkest", "middle", "lightest")
CHEEKS = np.s_[120:150, 80:224]  # of a prepared face
BATCH_SIZE, FRAME_COUNT, TEXTURE_COUNT = 8, 2, 100


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("weights_path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--batches", "batch_count", default=8, help=f"Of {BATCH_SIZE} clips, for each tone.")
@click.option("--compile/--no-compile", "is_compiled", default=True)
def main(data_directory: Path, weights_path: Path, batch_count: int, is_compiled: bool) -> None:
    network = PriorNetwork(ARCHITECTURES[weights_path.stem])
    network.load_state_dict(torch.load(weights_path, "cpu"))
    renderer = ClipRenderer(data_directory, torch.device("cpu"), TEXTURE_COUNT, 0, is_compiled)
    faces = renderer.select_faces(is_validation=True)
    levels = torch.tensor([np.median(renderer.faces[index].image[CHEEKS]) for index in faces])
    for name, group in zip(TONE_NAMES, levels.argsort().tensor_split(3), strict=True):
        scores = validate_network(
            network, renderer, faces[group], BATCH_SIZE, FRAME_COUNT, batch_count
        )
        click.echo(f"{name} (sRGB {levels[group].mean():.0f}): {format_scores(scores)}")


if __name__ == "__main__":
    main()
