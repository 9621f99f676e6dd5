"""Muon (Jordan et al. 2024) for convolutions, and Adam for the other parameters.

`torch.optim.Muon` takes only 2-D parameters, and orthogonalizes them one at a time.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.95, 0.03, 1.0
MIN_MATRIX_SIDE = 16


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-9)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class MuonAdam:
    """`learning_rate` is a tensor, so that a captured CUDA graph sees its changes."""

    def __init__(self, network: nn.Module, learning_rate: Tensor) -> None:
        self._parameters, self._learning_rate = list(network.parameters()), learning_rate
        groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            is_matrix = parameter.ndim == 4 and min(parameter.shape[:2]) >= MIN_MATRIX_SIDE
            is_hidden = is_matrix and "head" not in name
            (groups[parameter.shape] if is_hidden else others).append(parameter)
        self._groups = list(groups.values())
        self._momenta = [torch.zeros_like(torch.stack(group)) for group in self._groups]
        is_cuda = learning_rate.is_cuda
        self._adam = torch.optim.Adam(
            others, learning_rate, (0.9, 0.98), capturable=is_cuda, fused=is_cuda
        )

    @torch.no_grad()
    def update_parameters(self) -> None:
        nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        self._adam.step()
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradient = torch.stack([weight.grad for weight in group if weight.grad is not None])
            momentum.lerp_(gradient, 1 - MOMENTUM)
            matrices = gradient.lerp(momentum, MOMENTUM).flatten(2)
            update = 0.2 * max(matrices.shape[1:]) ** 0.5 * orthogonalize_matrices(matrices)
            update = update.reshape(gradient.shape) + WEIGHT_DECAY * torch.stack(group)
            torch._foreach_sub_(group, list(self._learning_rate * update))

    def get_state(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()["state"]}

    def restore_state(self, state: dict[str, Any]) -> None:
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["adam"]})
        self._adam.param_groups[0]["lr"] = self._learning_rate  # loading made a copy of it
