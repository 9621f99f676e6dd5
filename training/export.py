"""Writes a checkpoint's averaged weights as the LiteRT files that the app runs."""

from pathlib import Path
from typing import override

import click
import torch
from torch import Tensor, nn

from pipeline.pdprior.learned_prior_grid import PRIOR_SIZE_WH
from training import network
from training.litert_graph import convert_module
from training.network import pack_blocks, unpack_blocks


class RuntimePrior(nn.Module):
    """`PriorNetwork` with the interface of `pipeline.pdprior.learned_prior`.

    Images are unpacked and linear, and the opacity is a probability.
    """

    def __init__(self, prior: network.PriorNetwork) -> None:
        super().__init__()
        self.prior = prior

    @override
    def forward(
        self,
        radiance: Tensor,
        cues: Tensor,
        transmission: Tensor,
        reflection: Tensor,
        latent: Tensor,
    ) -> tuple[Tensor, ...]:
        previous = network.encode_radiance(pack_blocks(transmission))
        encoded, reflection, latent, opacity_logit = self.prior(
            pack_blocks(radiance), cues, previous, pack_blocks(reflection), latent
        )
        return (
            unpack_blocks(network.decode_radiance(encoded)),
            unpack_blocks(reflection),
            latent,
            torch.sigmoid(opacity_logit),
        )


def create_example_inputs() -> list[Tensor]:
    """Random arguments of `RuntimePrior.forward`."""
    columns, rows = PRIOR_SIZE_WH
    layout = (3, 1), (network.CUE_CHANNELS, 2), (3, 1), (3, 1), (network.LATENT_CHANNELS, 4)
    return [torch.rand(1, channels, rows // step, columns // step) for channels, step in layout]


def export_network(prior: network.PriorNetwork) -> bytes:
    return convert_module(RuntimePrior(prior).eval(), create_example_inputs())


@click.command(help=__doc__)
@click.argument("checkpoint_path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("output_directory", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--torch-weights",
    "weights_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also write each network's weights here, for `training.train --initial-weights`.",
)
def main(checkpoint_path: Path, output_directory: Path, weights_directory: Path | None) -> None:
    checkpoint = torch.load(checkpoint_path, "cpu")
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, state in checkpoint["networks"].items():
        prior = network.PriorNetwork(network.ARCHITECTURES[name])
        prior.load_state_dict(state["average"])
        if weights_directory:
            torch.save(state["average"], weights_directory / f"{name}.pt")
        path = output_directory / f"{name}.tflite"
        path.write_bytes(export_network(prior))
        click.echo(f"Wrote {path}, trained for {checkpoint['step']} steps")


if __name__ == "__main__":
    main()
