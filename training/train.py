"""Trains the prior's networks, on CUDA if there is one. An existing checkpoint is resumed."""

import math
import random
import time
from pathlib import Path

import click
import torch

from training.clip_stream import ClipStream
from training.network import ARCHITECTURES
from training.replay import replay_batches
from training.synthesis.renderer import POLARIZATION_INTERVAL, ClipRenderer
from training.trainer import NetworkTrainer, create_step
from training.validation import format_scores, validate_network

WARMUP_STEPS = 200


def compute_learning_rate(step: int, peak: float, step_count: int, decay_steps: int) -> float:
    """Warm-up, a constant rate, and a linear decay to 0 over the last `decay_steps`."""
    return peak * min((step + 1) / WARMUP_STEPS, 1, (step_count - step) / decay_steps)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("checkpoint_path", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--network",
    "names",
    multiple=True,
    type=click.Choice(list(ARCHITECTURES)),
    default=list(ARCHITECTURES),
)
@click.option("--steps", "step_count", default=40000, help="The step at which training ends.")
@click.option(
    "--decay-steps",
    default=15000,
    type=click.IntRange(1),
    help="The last steps, over which the rate decays.",
)
@click.option("--learning-rate", "peak_rate", default=2e-3)
@click.option("--batch-size", default=56, type=click.IntRange(POLARIZATION_INTERVAL))
@click.option(
    "--frames", "frame_count", default=5, type=click.IntRange(2), help="Frames that gradients span."
)
@click.option("--textures", "texture_count", default=1500, help="Light sources of each kind.")
@click.option(
    "--uses",
    "use_count",
    default=1,
    type=click.IntRange(1),
    help="Of each rendered batch; 6 suits a CPU.",
)
@click.option(
    "--initial-weights",
    "weights_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory of NETWORK.pt files to start from, without a checkpoint.",
)
@click.option("--checkpoint-steps", default=2000, help="Steps between checkpoints.")
@click.option("--validation-batches", default=8)
@click.option("--max-seconds", default=math.inf, help="Save a checkpoint and stop after this long.")
@click.option("--compile/--no-compile", "is_compiled", default=True, help="Also CUDA graphs.")
def main(
    data_directory: Path,
    checkpoint_path: Path,
    names: tuple[str, ...],
    step_count: int,
    decay_steps: int,
    peak_rate: float,
    batch_size: int,
    frame_count: int,
    texture_count: int,
    use_count: int,
    weights_directory: Path | None,
    checkpoint_steps: int,
    validation_batches: int,
    max_seconds: float,
    is_compiled: bool,
) -> None:
    start_s = time.monotonic()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    checkpoint = torch.load(checkpoint_path, device) if checkpoint_path.exists() else None
    step = checkpoint["step"] if checkpoint else 0
    random.seed(step)
    torch.manual_seed(step)  # a resumed run sees new clips and textures, the same each time
    learning_rate = torch.zeros((), device=device)
    trainers = {name: NetworkTrainer(name, learning_rate, is_compiled) for name in names}
    if checkpoint:
        if checkpoint["networks"].keys() != trainers.keys():
            saved = ", ".join(checkpoint["networks"])
            raise click.UsageError(
                f"{checkpoint_path} holds {saved}. Give exactly those as --network."
            )
        for name, trainer in trainers.items():
            trainer.restore_state(checkpoint["networks"][name])
    elif weights_directory:
        for name, trainer in trainers.items():
            for network in (trainer.network, trainer.average):
                network.load_state_dict(torch.load(weights_directory / f"{name}.pt", device))
    try:
        checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
        renderer = ClipRenderer(data_directory, device, texture_count, step, is_compiled)
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    held_out = renderer.select_faces(is_validation=True)
    get_batch = ClipStream(renderer, batch_size, frame_count).render_batch
    if use_count > 1:
        get_batch = replay_batches(get_batch, use_count).__next__
    is_captured = is_compiled and device.type == "cuda" and use_count == 1
    run_step = create_step(get_batch, list(trainers.values()), is_captured)
    click.echo(f"Starting at step {step} on {device}, after {time.monotonic() - start_s:.0f} s")

    is_finished = step >= step_count
    while not is_finished:
        learning_rate.fill_(compute_learning_rate(step, peak_rate, step_count, decay_steps))
        run_step()
        step += 1
        is_finished = step >= step_count or time.monotonic() - start_s > max_seconds
        if is_finished or step % checkpoint_steps == 0:
            if not all(trainer.mean_loss.isfinite() for trainer in trainers.values()):
                raise click.ClickException(
                    f"The loss diverged at step {step}. Lower --learning-rate."
                )
            save_checkpoint(checkpoint_path, step, trainers)
            for name, trainer in trainers.items():
                scores = validate_network(
                    trainer.average, renderer, held_out, batch_size, frame_count, validation_batches
                )
                figures = format_scores(scores)
                elapsed_s = time.monotonic() - start_s
                click.echo(
                    f"{elapsed_s:.0f} s step {step} {name} loss={trainer.mean_loss:.4f} {figures}"
                )


def save_checkpoint(path: Path, step: int, trainers: dict[str, NetworkTrainer]) -> None:
    """Replace `path` atomically, so that an interruption leaves the last checkpoint whole."""
    temporary_path = path.with_name(f"{path.name}.partial")
    networks = {name: trainer.get_state() for name, trainer in trainers.items()}
    torch.save({"step": step, "networks": networks}, temporary_path)
    temporary_path.replace(path)


if __name__ == "__main__":
    main()
