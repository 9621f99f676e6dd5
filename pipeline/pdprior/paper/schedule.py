"""The last few steps of a DDPM schedule, with the coefficients that the sampler needs."""

import math
from dataclasses import dataclass
from functools import cache

from diffusers.schedulers.scheduling_ddpm import DDPMScheduler
from torch import Tensor

TRAINING_STEPS = 1000


@dataclass(frozen=True)
class Step:
    """Equation numbers are those of Ho et al., "Denoising Diffusion Probabilistic Models".

    `DDPMScheduler.step` would clip to another range than PDPrior's and add noise of its own.
    """

    t: int
    alpha_bar: float
    alpha_bar_next: float  # at t - 1

    @property
    def beta(self) -> float:
        return 1 - self.alpha_bar / self.alpha_bar_next

    def add_noise(self, x0: Tensor, noise: Tensor) -> Tensor:
        """Return x_t for the clean `x0` and `noise` (equation 4)."""
        return math.sqrt(self.alpha_bar) * x0 + math.sqrt(1 - self.alpha_bar) * noise

    def predict_x0(self, x: Tensor, noise: Tensor) -> Tensor:
        """Return the clean estimate for the latent `x` and its predicted `noise` (equation 15)."""
        return (x - math.sqrt(1 - self.alpha_bar) * noise) / math.sqrt(self.alpha_bar)

    def compute_posterior_mean(self, x: Tensor, x0: Tensor) -> Tensor:
        """Return the mean of x at t - 1, given `x` and `x0` (equation 7)."""
        x0_coefficient = math.sqrt(self.alpha_bar_next) * self.beta / (1 - self.alpha_bar)
        x_coefficient = math.sqrt(1 - self.beta) * (1 - self.alpha_bar_next) / (1 - self.alpha_bar)
        return x0_coefficient * x0 + x_coefficient * x

    def compute_noise_sigma(self, position: Tensor) -> Tensor:
        """Return the sigma of this step's noise. `position` in [-1, 1] spans the learned range."""
        min_log_variance = math.log(self.beta * (1 - self.alpha_bar_next) / (1 - self.alpha_bar))
        return (
            0.5 * (min_log_variance + (math.log(self.beta) - min_log_variance) * (position + 1) / 2)
        ).exp()


@cache
def create_schedule(step_count: int) -> tuple[Step, ...]:
    """Return the steps from t = `step_count` - 1 down to 0."""
    ddpm = DDPMScheduler(TRAINING_STEPS, beta_start=1e-4, beta_end=0.02, beta_schedule="linear")
    alpha_bars = [1.0, *ddpm.alphas.double().cumprod(0).tolist()]
    return tuple(Step(t, alpha_bars[t + 1], alpha_bars[t]) for t in reversed(range(step_count)))
