"""The sampling loop that every preset shares (PDPrior, doi 10.29026/oea.2026.250249)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Latents[Layer]:
    reflection: Layer
    transmission: Layer


class Guidance[Layer, Step](Protocol):
    """A forward model of the camera: moves each layer towards what was measured."""

    def reflection(self, x: Latents[Layer], x0: Latents[Layer], step: Step) -> Layer:
        """The next reflection, from the latents `x` and the prior's clean estimate `x0`."""

    def transmission(
        self, x: Latents[Layer], x0: Latents[Layer], reflection: Layer, step: Step
    ) -> Layer:
        """The next transmission, which may draw on the `reflection` just found."""


def run_sampler[Layer, Step](
    x: Latents[Layer],
    schedule: Iterable[Step],
    prior: Callable[[Latents[Layer], Step], Latents[Layer]],
    guidance: Guidance[Layer, Step],
    add_noise: Callable[[Latents[Layer], Step], Latents[Layer]] = lambda x, _: x,
) -> Latents[Layer]:
    """For each step, apply the prior, then guide the reflection and the transmission in turn."""
    for step in schedule:
        x0 = prior(x, step)
        reflection = guidance.reflection(x, x0, step)
        transmission = guidance.transmission(x, x0, reflection, step)
        x = add_noise(Latents(reflection, transmission), step)
    return x
