"""Combines the stages into clips of the prior's inputs and targets."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.pdprior.learned_prior_grid import TYPICAL_SKIN
from training.dataset import load_environments, load_faces
from training.lens_outline import LENS_MEAN, fit_lens_shapes
from training.network import encode_radiance, pack_blocks
from training.synthesis.face import render_face
from training.synthesis.glasses import render_glasses
from training.synthesis.head import compute_head_geometry
from training.synthesis.operations import (
    blur_binomial,
    blur_box,
    compute_coverage,
    interpolate_linearly,
)
from training.synthesis.parameters import PARAMETER_COUNT, ParameterReader
from training.synthesis.polarization_camera import capture_polarization
from training.synthesis.reflections import COATING_TINTS, render_reflection
from training.synthesis.surroundings import render_surroundings
from training.synthesis.textures import TextureSources, create_texture_bank
from training.synthesis.webcam import Capture, capture_webcam, create_dct_tables

STAGE_COUNT = 10
LIGHT_PROBABILITIES = (1.0, 0.45, 0.25)
GLARE_PROBABILITY = 0.85  # of a face with lenses
REAL_GLASSES_WEIGHT = 3  # such a face is drawn this many times as often as another
POLARIZATION_INTERVAL = 4  # the last quarter of a batch is from a polarization camera


class Clips(NamedTuple):
    """Each is (time, batch, channel, rows / 2, columns / 2), as `PriorNetwork` takes its inputs."""

    radiance: Tensor
    cues: Tensor
    target: Tensor  # encoded
    glare_mask: Tensor
    socket_mask: Tensor


def count_webcam_clips(batch_size: int) -> int:
    return batch_size - batch_size // POLARIZATION_INTERVAL


class ClipRenderer:
    def __init__(
        self,
        data_directory: Path,
        device: torch.device,
        texture_count: int,
        seed: int,
        is_compiled: bool,
    ) -> None:
        self.faces = [face for face in load_faces(data_directory) if not face.has_glare]
        if len({face.is_validation for face in self.faces}) < 2:
            raise ValueError(
                f"The {len(self.faces)} faces in {data_directory} leave the training or the "
                "validation split empty. Prepare more portraits."
            )
        self._device = device
        self._portraits = self._upload_array(
            np.array([face.image for face in self.faces]).transpose(0, 3, 1, 2)
        )
        self._eyes_mm = self._upload_array(
            np.array([face.eyes_mm for face in self.faces], np.float32)
        )
        self._has_glasses = self._upload_array(
            np.array([face.has_glasses for face in self.faces], np.float32)
        )
        default_shapes = torch.tensor([LENS_MEAN] * 2, device=device)
        self._lens_shapes = torch.stack(
            [
                fit_lens_shapes(portrait) if face.has_glasses else default_shapes
                for face, portrait in zip(self.faces, self._portraits, strict=True)
            ]
        )
        portraits = [face.image for face in self.faces if not face.is_validation]
        sources = TextureSources(load_environments(data_directory), portraits)
        bank = self._upload_array(create_texture_bank(sources, texture_count, seed))
        self._textures = bank.flatten(0, 1).permute(0, 3, 1, 2).contiguous()
        self._coating_tints = torch.tensor(COATING_TINTS, device=device)
        self._dct_tables = create_dct_tables(device)
        self._is_compiled = is_compiled

    def select_faces(self, is_validation: bool) -> Tensor:
        """The indices of one split's faces, repeated by their weight."""
        indices = [
            index
            for index, face in enumerate(self.faces)
            if face.is_validation == is_validation
            for _ in range(REAL_GLASSES_WEIGHT if face.has_glasses else 1)
        ]
        return torch.tensor(indices, device=self._device)

    def draw_parameters(self, batch_size: int) -> Tensor:
        return torch.rand(STAGE_COUNT, batch_size, PARAMETER_COUNT, device=self._device)

    def pick_faces(self, parameters: Tensor, face_indices: Tensor) -> Tensor:
        """(batch,): which of `face_indices` each clip shows."""
        return face_indices[ParameterReader(parameters[0, :, -1:]).draw_index(len(face_indices))]

    @torch.no_grad()
    def render_clips(self, parameters: Tensor, time_s: Tensor, face_indices: Tensor) -> Clips:
        """Render `draw_parameters`' clips at the (batch, time) instants of `time_s`."""
        stages, random = iter(parameters[1:]), ParameterReader(parameters[0])
        time_s, index = time_s[:, None, :, None, None], self.pick_faces(parameters, face_indices)
        has_glasses = self._has_glasses[index][:, None, None, None, None]
        head = self._compile_stage(compute_head_geometry)(
            next(stages), time_s, self._lens_shapes[index], has_glasses
        )
        face, socket = self._compile_stage(render_face)(
            next(stages), time_s, head, self._portraits[index], self._eyes_mm[index]
        )
        face, lens, is_sunglasses = self._compile_stage(render_glasses)(next(stages), head, face)
        face, occlusion = self._compile_stage(render_surroundings)(next(stages), time_s, head, face)
        is_coated, has_glare = random.draw_flag(0.55), random.draw_flag(GLARE_PROBABILITY)
        weights = [has_glare * random.draw_flag(probability) for probability in LIGHT_PROBABILITIES]
        lights = [
            self._compile_stage(render_reflection)(
                next(stages), time_s, head, self._textures, self._coating_tints, is_coated
            )
            for _ in weights
        ]
        *layers, is_mono = self._compile_stage(expose_layers)(
            next(stages), time_s, face, lights, weights, lens, occlusion, is_sunglasses
        )
        camera, split = next(stages), count_webcam_clips(len(face))
        webcam = self._compile_stage(capture_webcam)(
            camera[:split], layers[0][:split], layers[1][:split], is_mono[:split], self._dct_tables
        )
        polarization = self._compile_stage(capture_polarization)(
            *(tensor[split:] for tensor in (camera, *layers, is_mono))
        )
        return self._compile_stage(create_clips)(time_s, webcam, polarization, socket)

    def _compile_stage[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        return torch.compile(function, dynamic=False) if self._is_compiled else function

    def _upload_array(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self._device)


def expose_layers(
    parameters: Tensor,
    time_s: Tensor,
    face: Tensor,
    lights: list[tuple[Tensor, Tensor, Tensor]],
    weights: list[Tensor],
    lens: Tensor,
    occlusion: Tensor,
    is_sunglasses: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Return the transmission, reflection, q and u at the sensor, and a flag for a mono camera."""
    random = ParameterReader(parameters)
    reflection, q, u = (
        lens * (1 - occlusion) * sum(w * part for w, part in zip(weights, parts, strict=True))
        for parts in zip(*lights, strict=True)
    )
    face = face + is_sunglasses * reflection  # there is no eye to restore, so the glare stays
    exposure = random.draw_uniform(0.55, 1.15) ** 2
    exposure = exposure * (1 + random.draw_flag(0.25) * random.draw_uniform(-0.85, 1.0))
    cast = random.draw_uniform(-0.35, 0.35, 3) * random.draw_uniform()
    exposure = exposure * torch.exp(cast + random.draw_oscillation(time_s, 0.1, 0.05, 0.6))
    is_mono, softness = random.draw_flag(0.05), random.draw_uniform(-0.8, 1.9)

    def expose_layer(layer: Tensor) -> Tensor:
        layer = layer * exposure
        layer = interpolate_linearly(layer, layer[:, 1:2], is_mono)
        layer = interpolate_linearly(layer, blur_binomial(layer), softness.clamp(0, 1))
        return interpolate_linearly(layer, blur_box(layer), (2 * softness - 2.8).clamp(min=0))

    reflection, q, u = (expose_layer(layer * (1 - is_sunglasses)) for layer in (reflection, q, u))
    return expose_layer(face), reflection, q, u, is_mono


def create_clips(time_s: Tensor, webcam: Capture, polarization: Capture, socket: Tensor) -> Clips:
    """Convert to the network's units, and derive the targets."""
    observed, clean, glare, polarized, clipped, hidden = (
        torch.cat(pair) for pair in zip(webcam, polarization, strict=True)
    )
    skin = torch.cat([torch.full_like(time_s, value) for value in TYPICAL_SKIN], 1)
    observed, clean, glare, polarized = (x / skin for x in (observed, clean, glare, polarized))

    encoded, target = encode_radiance(observed), encode_radiance(clean)
    visibility = (encode_radiance(clean + glare) - target).amax(1, keepdim=True)
    glare_mask = compute_coverage((blur_box(visibility) - 0.014) / 0.02)
    # An eye that was not seen must not be drawn: the target there is smooth, with a faint veil.
    unseen = blur_box(blur_box(hidden * glare_mask, 5) ** 2, 5)
    smooth = interpolate_linearly(blur_box(blur_box(target, 7), 7), 1.15, 0.3 * socket)
    target = interpolate_linearly(target, smooth, unseen)
    # Without glare the target is the input, noise included, so nothing should change.
    target = interpolate_linearly(encoded, target, glare_mask)

    def pack_frames(clip: Tensor, is_image: bool = False) -> Tensor:
        frames = clip.permute(2, 0, 1, 3, 4).flatten(0, 1)
        frames = pack_blocks(frames) if is_image else functional.avg_pool2d(frames, 2)
        frames = frames.contiguous(memory_format=torch.channels_last)
        return torch.unflatten(frames, 0, (clip.shape[2], len(clip)))

    cues = torch.cat([polarized, clipped], 1)
    return Clips(
        pack_frames(observed, is_image=True),
        pack_frames(cues),
        pack_frames(target, is_image=True),
        pack_frames(glare_mask),
        pack_frames(socket),
    )
