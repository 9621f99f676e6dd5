"""The prior: a recurrent U-Net that estimates the transmission layer of an eyeglass crop.

Images are packed: each 2 x 2 block of RGB pixels is one position with 12 channels, so no
operation runs at the crop's full resolution. Radiance is linear and in units of
`TYPICAL_SKIN`; `encode_radiance` gives the perceptual scale of the network's estimate.
"""

from dataclasses import dataclass
from typing import NamedTuple, override

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.pdprior.learned_prior_grid import PRIOR_SIZE_WH, TYPICAL_SKIN

PACKED_CHANNELS = 12
CUE_CHANNELS = 4  # measured polarized glare (RGB), and the clipped fraction of the block
LATENT_CHANNELS = 32
DISPLAY_OFFSET = 0.01  # `BLACK_OFFSET` with white at 1
BLACK_OFFSET = 0.03  # bounds the slope of `encode_radiance` at black


@dataclass(frozen=True)
class Architecture:
    channels: tuple[int, int, int, int]  # at 1/2, 1/4, 1/8 and 1/16 of the crop's resolution
    block_counts: tuple[int, int, int]  # at 1/4 and 1/8 in encoder and decoder, and at 1/16


ARCHITECTURES = {"base": Architecture((16, 32, 64, 96), (1, 1, 2))}


class PriorState(NamedTuple):
    """What one step passes to the next."""

    transmission: Tensor  # packed and encoded
    reflection: Tensor  # packed and linear
    latent: Tensor  # (batch, LATENT_CHANNELS, rows / 4, columns / 4), in [-1, 1]


def encode_radiance(radiance: Tensor) -> Tensor:
    """Square-root transfer function, extended linearly below 0 to keep a gradient."""
    positive = functional.relu(radiance)
    return torch.sqrt(positive + BLACK_OFFSET) + (radiance - positive)


def decode_radiance(encoded: Tensor) -> Tensor:
    return functional.relu(torch.square(functional.relu(encoded)) - BLACK_OFFSET)


def pack_blocks(image: Tensor) -> Tensor:
    """Space-to-depth by 2, with channels in (row, column, channel) order as in LiteRT."""
    blocks = torch.unflatten(torch.unflatten(image, 3, (-1, 2)), 2, (-1, 2))
    return blocks.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


def unpack_blocks(packed: Tensor) -> Tensor:
    """The inverse of `pack_blocks`."""
    blocks = torch.unflatten(packed, 1, (2, 2, -1)).permute(0, 3, 4, 1, 5, 2)
    return blocks.flatten(4, 5).flatten(2, 3)


def create_initial_state(radiance: Tensor) -> PriorState:
    """The state before a first step on packed `radiance`: no reflection, and a zero latent."""
    batch_size, _, rows, columns = radiance.shape
    latent = radiance.new_zeros(batch_size, LATENT_CHANNELS, rows // 2, columns // 2)
    return PriorState(encode_radiance(radiance), torch.zeros_like(radiance), latent)


def create_convolution(
    in_channels: int, out_channels: int, size: int = 1, stride: int = 1, gain: float = 1.0
) -> nn.Conv2d:
    layer = nn.Conv2d(in_channels, out_channels, size, stride, size // 2)
    nn.init.normal_(layer.weight, std=gain * layer.weight[0].numel() ** -0.5)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = create_convolution(channels, channels, 3)
        self.second = create_convolution(channels, channels, 3, gain=0.2)

    @override
    def forward(self, features: Tensor) -> Tensor:
        update: Tensor = self.second(functional.relu(self.first(features)))
        return features + update


class CrossEyeMixer(nn.Module):
    """A face is mirror-symmetric, but a reflection repeats unmirrored in the other lens."""

    def __init__(self, channels: int, columns: int) -> None:
        super().__init__()
        self.half_columns = columns // 2
        self.mix = create_convolution(3 * channels, channels)

    @override
    def forward(self, features: Tensor) -> Tensor:
        left, right = features[..., : self.half_columns], features[..., self.half_columns :]
        views = [features, torch.flip(features, [3]), torch.cat([right, left], 3)]
        return features + functional.relu(self.mix(torch.cat(views, 1)))


def create_stage(channels: int, block_count: int) -> nn.Module:
    return nn.Sequential(*(ResidualBlock(channels) for _ in range(block_count)))


def upsample_2x(features: Tensor) -> Tensor:
    return unpack_blocks(torch.cat([features] * 4, 1))


class PriorNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        c2, c4, c8, c16 = architecture.channels
        count4, count8, count16 = architecture.block_counts
        columns, rows = PRIOR_SIZE_WH
        skin = torch.tensor(TYPICAL_SKIN * 4).view(1, PACKED_CHANNELS, 1, 1)
        self.skin, self.inverse_skin = (
            nn.Buffer(skin, persistent=False),
            nn.Buffer(1 / skin, persistent=False),
        )
        self.stem = create_convolution(3 * PACKED_CHANNELS + CUE_CHANNELS, c2)
        self.encoder2 = create_convolution(c2, c2, 3)
        self.down4 = create_convolution(c2, c4, 3, 2)
        self.read_latent = create_convolution(LATENT_CHANNELS, c4)
        self.encoder4 = create_stage(c4, count4)
        self.down8 = create_convolution(c4, c8, 3, 2)
        self.mixer8 = CrossEyeMixer(c8, columns // 8)
        self.encoder8 = create_stage(c8, count8)
        self.down16 = create_convolution(c8, c16, 3, 2)
        self.position = nn.Parameter(torch.zeros(1, c16, rows // 16, columns // 16))
        self.mixer16 = CrossEyeMixer(c16, columns // 16)
        self.context = create_convolution(c16, c16)
        self.bottleneck = create_stage(c16, count16)
        self.up8 = create_convolution(c16, c8)
        self.decoder8 = create_stage(c8, count8)
        self.up4 = create_convolution(c8, c4)
        self.decoder4 = create_stage(c4, count4)
        self.write_latent = create_convolution(c4, 2 * LATENT_CHANNELS)
        self.up2 = create_convolution(c4, c2)
        self.decoder2 = create_convolution(c2, c2, 3)
        self.head = create_convolution(2 * c2, 2 * PACKED_CHANNELS + 3, gain=0.02)

    @override
    def forward(
        self, radiance: Tensor, cues: Tensor, previous: Tensor, reflection: Tensor, latent: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """One step on packed `radiance`, from the three fields of the last `PriorState`.

        Returns the fields of the next state, and for each block the logit of the opacity with
        which the estimate was blended over the input.
        """
        intensity = radiance * self.skin
        observed = torch.sqrt(intensity + DISPLAY_OFFSET)
        previous = torch.sqrt(decode_radiance(previous) * self.skin + DISPLAY_OFFSET)
        carried = functional.relu(intensity - reflection * self.skin)
        change = torch.sqrt(carried + DISPLAY_OFFSET) - previous
        amplitudes = torch.sqrt(cues + 0.01) - 0.1
        features = torch.cat(
            [(observed - 0.5) * 3.0, (observed - previous) * 6.0, change * 6.0, amplitudes], 1
        )
        x2 = self.stem(features)
        x2 = x2 + functional.relu(self.encoder2(x2))
        x4 = self.encoder4(functional.relu(self.down4(x2) + self.read_latent(latent)))
        x8 = self.encoder8(self.mixer8(functional.relu(self.down8(x4))))
        x16 = self.mixer16(functional.relu(self.down16(x8) + self.position))
        x16 = self.bottleneck(x16 + self.context(torch.mean(x16, (2, 3), keepdim=True)))
        y8 = self.decoder8(x8 + upsample_2x(self.up8(x16)))
        y4 = self.decoder4(x4 + upsample_2x(self.up4(y8)))
        update = self.write_latent(y4).float()
        candidate = torch.tanh(update[:, LATENT_CHANNELS:])
        latent = latent + torch.sigmoid(update[:, :LATENT_CHANNELS]) * (candidate - latent)
        y2 = x2 + upsample_2x(self.up2(y4))
        output = self.head(torch.cat([y2, functional.relu(self.decoder2(y2))], 1)).float()

        # Where the glare moves, the last transmission is reused; where the face moves, the last
        # reflection is carried over.
        carry = torch.sigmoid(output[:, 24:25] * 3.0 - 3.0)
        reuse = torch.sigmoid(output[:, 25:26] * 2.0 - 2.0)
        opacity_logit = output[:, 26:] * 3.0 + 1.0
        linear = intensity - output[:, :12] * 0.1
        positive = functional.relu(linear)
        estimate = (
            torch.sqrt(positive + DISPLAY_OFFSET) + (linear - positive) + output[:, 12:24] * 0.1
        )
        estimate = estimate + reuse * (previous - estimate)
        estimate = estimate + carry * (previous + change - estimate)
        estimate = observed + torch.sigmoid(opacity_logit) * (estimate - observed)
        transmission = (
            torch.square(functional.relu(estimate)) - DISPLAY_OFFSET
        ) * self.inverse_skin
        reflection = functional.relu(radiance - transmission)
        return encode_radiance(transmission), reflection, latent, opacity_logit
