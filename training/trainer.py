"""Truncated backpropagation through time, for several networks on the same rendered clips."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from training.clip_stream import Batch
from training.loss import FrameTruth, compute_frame_loss
from training.network import ARCHITECTURES, PriorNetwork, PriorState, create_initial_state
from training.optimizer import MuonAdam

AVERAGE_RATE = 0.003  # of the exponential moving average of the weights, which is what ships


def run_frame(
    network: PriorNetwork, radiance: Tensor, cues: Tensor, state: PriorState, truth: FrameTruth
) -> tuple[PriorState, Tensor]:
    """Return the next state and the mean loss."""
    with torch.autocast("cuda", torch.bfloat16, enabled=radiance.is_cuda, cache_enabled=False):
        *fields, opacity_logit = network(radiance, cues, *state)
    loss = compute_frame_loss(fields[0], state.transmission, opacity_logit, truth)
    fields = [field.contiguous(memory_format=torch.channels_last) for field in fields]
    return PriorState(*fields), loss.mean()


class NetworkTrainer:
    """One network with its optimizer, its averaged weights and its recurrent state."""

    def __init__(self, name: str, learning_rate: Tensor, is_compiled: bool) -> None:
        self.network = PriorNetwork(ARCHITECTURES[name]).to(learning_rate.device)
        self.network.to(memory_format=torch.channels_last)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.mean_loss = torch.zeros_like(learning_rate)
        self._optimizer = MuonAdam(self.network, learning_rate)
        self._run_frame = torch.compile(run_frame, dynamic=False) if is_compiled else run_frame
        self._states: dict[int, PriorState] = {}

    def run_step(self, batch: Batch) -> None:
        clips, truths, stream_index = batch
        initial = create_initial_state(clips.radiance[0])
        if stream_index not in self._states:
            self._states[stream_index] = PriorState(*(field.clone() for field in initial))
        stream_state = self._states[stream_index]
        # Every frame's state has the same layout and needs a gradient, so one compilation serves.
        state = PriorState(
            *(
                torch.where(truths[0].is_continued > 0, last, first)
                .contiguous(memory_format=torch.channels_last)
                .requires_grad_()
                for first, last in zip(initial, stream_state, strict=True)
            )
        )
        losses = []
        for radiance, cues, truth in zip(clips.radiance, clips.cues, truths, strict=True):
            state, frame_loss = self._run_frame(self.network, radiance, cues, state, truth)
            losses.append(frame_loss)
        loss = torch.stack(losses).mean()
        self.network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimizer.update_parameters()
        with torch.no_grad():
            torch._foreach_copy_(stream_state, state)
            torch._foreach_lerp_(
                list(self.average.parameters()), list(self.network.parameters()), AVERAGE_RATE
            )
            self.mean_loss.lerp_(loss, 0.01)

    def get_state(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimizer": self._optimizer.get_state(),
            "mean_loss": self.mean_loss,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        self._optimizer.restore_state(state["optimizer"])
        self.mean_loss.copy_(state["mean_loss"])


def create_step(
    get_batch: Callable[[], Batch], trainers: list[NetworkTrainer], is_captured: bool
) -> Callable[[], None]:
    """Return a function that runs one training step of every trainer.

    The networks are too small to hide kernel launches, so with `is_captured` the step is one CUDA
    graph, in which each network has its own stream. Capturing it runs two steps first.
    """
    if not is_captured:

        def run_plain_step() -> None:
            batch = get_batch()
            for trainer in trainers:
                trainer.run_step(batch)

        return run_plain_step

    main, *branches = (torch.cuda.Stream() for _ in range(len(trainers) + 1))  # type: ignore[no-untyped-call]

    def run_forked_step() -> None:
        batch = get_batch()
        for trainer, branch in zip(trainers, branches, strict=True):
            branch.wait_stream(main)
            with torch.cuda.stream(branch):
                trainer.run_step(batch)
        for branch in branches:
            main.wait_stream(branch)

    torch.cuda.synchronize()
    with torch.cuda.stream(main):
        for _ in range(2):
            run_forked_step()
            torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=main):
        run_forked_step()
    return graph.replay
