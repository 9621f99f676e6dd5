"""The published prior, losses and noise. Latents are (3, rows, columns) sRGB in [-1, 1]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.pdprior.paper.network import TILE_PX, Network
from pipeline.pdprior.paper.schedule import Step
from pipeline.pdprior.sampler import Latents, run_sampler

REFLECTION_WEIGHT, TRANSMISSION_WEIGHT = 500, 17_500
TILE_ELEMENT_COUNT = 3 * TILE_PX**2  # the losses are means over one tile, for any image size
WEAK_LIGHT_INITIAL_GAIN, WEAK_LIGHT_DIVISOR = 1.5, 3


@dataclass(frozen=True)
class Measurement:
    """(3, rows, columns) tensors in [0, 1], computed from sRGB images."""

    intensity: Tensor
    best: Tensor  # the angle with the least reflection
    dolp: Tensor


def compute_dolp(angles: Tensor) -> Tensor:
    """Return the degree of linear polarization of four stacked `angles`; 0 where all are black."""
    i0, i45, i90, i135 = angles
    return (torch.hypot(i0 - i90, i45 - i135) / (angles.sum(0) / 2).clamp(min=1e-6)).clamp(0, 1)


def compute_transmission_coefficient(measurement: Measurement) -> Tensor:
    red, green, blue = 1 - measurement.best
    is_pale_blue = (red > 0) & (red < 0.5) & (green < 0.3) & (blue < 0.1)  # typical screen glare
    return torch.tanh(2 * torch.exp(-5 * measurement.dolp)) * torch.where(is_pale_blue, 0.7, 1.0)


def to_unit_range(x: Tensor) -> Tensor:
    return (x + 1) / 2


def compute_l1_gradient(
    residual: Callable[[Tensor], Tensor], weight: float, point: Tensor
) -> Tensor:
    """Return the gradient at `point` of weight * sum(abs(residual)) / `TILE_ELEMENT_COUNT`."""
    point = point.detach().requires_grad_()
    return torch.autograd.grad(weight * residual(point).abs().sum() / TILE_ELEMENT_COUNT, point)[0]


class Losses:
    """The sampler's `Guidance`: one gradient step on each layer's published loss."""

    def __init__(self, measurement: Measurement, weak_light: bool):
        self._intensity = measurement.intensity
        self._unpolarized_weight = torch.exp(5 * (1 - measurement.dolp))
        divisor = WEAK_LIGHT_DIVISOR if weak_light else 1
        self._reflection_coefficient = (1 - compute_transmission_coefficient(measurement)) / divisor

    def reflection(self, x: Latents[Tensor], x0: Latents[Tensor], step: Step) -> Tensor:
        # With x0 clipped at mid-grey, the loss darkens unpolarized pixels, which removes the face
        # from the reflection layer.
        clipped_x0 = x0.reflection.clamp(0, 1)
        gradient = compute_l1_gradient(
            lambda r: self._unpolarized_weight * (r - self._intensity),
            REFLECTION_WEIGHT,
            to_unit_range(clipped_x0),
        )
        return step.compute_posterior_mean(x.reflection, clipped_x0) - gradient

    def transmission(
        self, x: Latents[Tensor], x0: Latents[Tensor], reflection: Tensor, step: Step
    ) -> Tensor:
        # The authors' code takes the gradient at the latent x, not at x0, and uses the reflection
        # from before this step.
        expected = self._intensity - self._reflection_coefficient * to_unit_range(x.reflection)
        gradient = compute_l1_gradient(
            lambda t: t - expected, TRANSMISSION_WEIGHT, to_unit_range(x.transmission)
        )
        return x.transmission - gradient


class Diffusion:
    """The sampler's prior and noise. A `network` of None is equivalent to one that outputs zero."""

    def __init__(self, network: Network | None, seed: int):
        self.network = network
        self._generator = torch.Generator().manual_seed(seed)
        self._variance_positions = Latents(torch.zeros(()), torch.zeros(()))

    def run(self, start: Latents[Tensor], steps: Sequence[Step], losses: Losses) -> Latents[Tensor]:
        """Noise the clean layers in `start` to the level of `steps[0]`, then run the sampler."""
        x = Latents(
            steps[0].add_noise(start.reflection, self._draw_noise(start.reflection)),
            steps[0].add_noise(start.transmission, self._draw_noise(start.transmission)),
        )
        return run_sampler(x, steps, self._predict_x0, losses, self._add_noise)

    def _predict_x0(self, x: Latents[Tensor], step: Step) -> Latents[Tensor]:
        def predict_layer(latent: Tensor) -> tuple[Tensor, Tensor]:
            zero = latent.new_zeros(())
            noise, position = self.network(latent, step.t) if self.network else (zero, zero)
            return step.predict_x0(latent, noise), position

        (r0, r_position), (t0, t_position) = (
            predict_layer(x.reflection),
            predict_layer(x.transmission),
        )
        self._variance_positions = Latents(r_position, t_position)
        return Latents(r0, t0)

    def _add_noise(self, x: Latents[Tensor], step: Step) -> Latents[Tensor]:
        if step.t == 0:
            return x
        noise = self._draw_noise(x.reflection)
        return Latents(
            x.reflection + step.compute_noise_sigma(self._variance_positions.reflection) * noise,
            x.transmission
            + step.compute_noise_sigma(self._variance_positions.transmission) * noise,
        )

    def _draw_noise(self, reference: Tensor) -> Tensor:
        """Draw Gaussian noise on the CPU, so that a seed gives the same values on every device."""
        return torch.randn(reference.shape, generator=self._generator).to(reference.device)


def create_initial_latents(measurement: Measurement, weak_light: bool) -> Latents[Tensor]:
    gain = WEAK_LIGHT_INITIAL_GAIN if weak_light else 1
    return Latents(gain * (2 * measurement.intensity - 1), 2 * measurement.best - 1)
