"""The frozen U-Net: the paper's untrained one, or one loaded from a directory."""

import logging
from functools import lru_cache
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from capture.frame import InputError

TILE_PX = 256
UNET_HINT = "Give a directory that a diffusers UNet2DModel wrote with save_pretrained()."


def choose_device(name: str | None) -> torch.device:
    """Return the device `name`, or for None the first available of CUDA, MPS and the CPU."""
    availability = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    available_kinds = [kind for kind, is_available in availability.items() if is_available]
    try:
        return (
            torch.zeros(1, device=name or available_kinds[0])
            .cpu()
            .to(name or available_kinds[0])
            .device
        )
    except (AssertionError, ImportError, RuntimeError) as error:  # the type depends on the build
        raise InputError(
            f"torch cannot use the device {name!r}. Try {' or '.join(available_kinds)}."
        ) from error


class Network:
    """Predicts the noise in a latent of any size, on tiles that overlap by half."""

    def __init__(self, unet: torch.nn.Module, device: torch.device):
        self.unet = unet.eval().requires_grad_(False).to(device)
        self.has_zero_output = not any(p.any() for p in unet.get_submodule("conv_out").parameters())
        self._size_multiple = 2 ** (len(list(unet.get_submodule("down_blocks").children())) - 1)

    def __call__(self, x: Tensor, t: int) -> tuple[Tensor, Tensor]:
        """Return the noise in (3, rows, columns) `x`, and the variance's position in its range."""
        rows, columns = x.shape[1:]
        padding = (0, -columns % self._size_multiple, 0, -rows % self._size_multiple)
        x = torch.nn.functional.pad(x, padding, mode="replicate")
        total, count = x.new_zeros(6, *x.shape[1:]), x.new_zeros(x.shape[1:])
        for tile in product(split_into_tiles(x.shape[1]), split_into_tiles(x.shape[2])):
            # A U-Net with 3 output channels leaves the variance position at 0, mid-range.
            output = self.unet(x[None, :, *tile], t).sample[0]
            total[: len(output), *tile] += output
            count[tile] += 1
        mean = (total / count)[:, :rows, :columns]
        return mean[:3], mean[3:]


def split_into_tiles(length: int) -> list[slice]:
    last_start = max(length - TILE_PX, 0)
    return [
        slice(start, start + TILE_PX) for start in (*range(0, last_start, TILE_PX // 2), last_start)
    ]


@lru_cache(maxsize=1)
def create_untrained_network(device: torch.device) -> Network:
    """Create the paper's U-Net, whose zero-initialized last convolution makes its output zero."""
    from diffusers.models.unets.unet_2d import UNet2DModel  # takes seconds to import

    unet = UNet2DModel(
        sample_size=TILE_PX,
        out_channels=6,
        block_out_channels=(64, 64, 128, 128),
        down_block_types=("ResnetDownsampleBlock2D",) * 4,
        up_block_types=("ResnetUpsampleBlock2D",) * 4,
        layers_per_block=2,
        attention_head_dim=32,
        resnet_time_scale_shift="scale_shift",
    )
    for parameter in unet.conv_out.parameters():
        torch.nn.init.zeros_(parameter)
    return Network(unet, device)


@lru_cache(maxsize=1)
def load_trained_network(directory: Path, device: torch.device) -> Network:
    """Load a U-Net from its own `directory`, or from that of a diffusers pipeline."""
    from diffusers.models.unets.unet_2d import UNet2DModel

    if (directory / "unet").is_dir():
        directory /= "unet"
    if not (directory / "config.json").is_file():
        raise InputError(f"There is no config.json in {directory}. {UNET_HINT}")
    # Each `InputError` below gives the cause.
    logging.getLogger("diffusers").setLevel(logging.CRITICAL)
    try:
        unet, loading_info = UNet2DModel.from_pretrained(
            directory, local_files_only=True, low_cpu_mem_usage=False, output_loading_info=True
        )
    except Exception as error:  # diffusers propagates its parsers' exceptions
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"Cannot load a U-Net from {directory} ({cause}). {UNET_HINT}") from error
    if loading_info["missing_keys"]:
        raise InputError(f"The weights in {directory} lack some U-Net parameters. {UNET_HINT}")
    config = unet.config
    if config.in_channels != 3 or config.out_channels not in (3, 6) or unet.class_embedding:
        raise InputError(
            f"The U-Net in {directory} maps {config.in_channels} channels to "
            f"{config.out_channels}. Give one that maps 3 to 3 or 6 and takes no class labels."
        )
    return Network(unet, device)
