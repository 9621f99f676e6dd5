"""What a caller may ask of the pipeline. It imports nothing heavy, so `--help` can read it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Preset(StrEnum):
    FAST = "fast"
    BALANCED = "balanced"
    BEST = "best"
    PAPER = "paper"


class Prior(StrEnum):
    """What infers the glare that polarization does not measure, in the live presets."""

    LEARNED = "learned"  # a frozen network, trained on synthetic glare
    UNTRAINED = "untrained"  # smoothness and temporal filtering; needs polarization input


class Region(StrEnum):
    LENSES = "lenses"
    FRAME = "frame"


@dataclass(frozen=True)
class ImageAdjustments:
    """Manual adjustments, applied after automatic white balance and exposure."""

    brightness: float = 0.0  # -1 to 1, in stops
    warmth: float = 0.0  # -1 (cool) to 1 (warm)
    zoom: float = 1.0  # 1 to 3
    pan_x: float = 0.0  # -1 (the left edge) to 1, within the margin that the zoom leaves
    pan_y: float = 0.0  # -1 (the top) to 1


@dataclass(frozen=True)
class PaperOptions:
    """A researcher's controls for the `paper` preset."""

    seed: int = 0
    steps: int = 6
    weak_light: bool = False
    start_angle_deg: int | None = None  # None chooses by intensity, gradient and entropy
    run_unet: bool = False  # run the untrained U-Net although its output is zero
    unet: Path | None = None  # the directory of a trained diffusers UNet2DModel
    device: str | None = None  # None takes CUDA, else MPS, else the CPU


@dataclass(frozen=True)
class Options:
    preset: Preset = Preset.BALANCED
    strength: float = 1.0  # 0 to 1
    size_wh: tuple[int, int] | None = (1280, 720)  # None keeps the image's own size
    plain: bool = False  # no exposure, white balance, colour matrix or crop; only the sRGB curve
    region: Region = Region.LENSES
    adjustments: ImageAdjustments = ImageAdjustments()
    paper: PaperOptions = PaperOptions()
    before: bool = False  # also return the image at strength 0, and `Result.head_to_image`
    layers: bool = False  # also return the diagnostic layers of `pipeline.diagnostic_images`
    prior: Prior = Prior.LEARNED  # `Preset.PAPER` and `Region.FRAME` do not use it
    removed_radiance: bool = False  # also return `Result.removed_radiance`
    float_layers: bool = False  # `layers` are float32 linear data instead of uint8 images
    bit_depth: int = 8  # of `Result.image`: 8 or 16
    follow_face: bool = False  # pan and zoom with the faces, in place of the manual zoom and pan
    rotation_deg: int = 0  # 0, 90, 180 or 270, clockwise; applied to the frame before all else


@dataclass(frozen=True)
class PresetConfig:
    """The parameters with which a preset trades CPU time for quality."""

    min_mm_per_px: float  # the crop's resolution, unless the learned prior's own grid is used
    initial_step_count: int = 0  # sampler steps for a photo, or a stream's first frame
    warm_start_step_count: int = 0  # for a frame that starts from the last frame's latents
    # The least time between runs of the network; frames in between reuse its last estimate.
    webcam_interval_s: float = 0.0
    polarization_interval_s: float = 0.0
    mesh_interval_frames: int = 1  # in between, the crop is aligned on the image alone
    is_cubic: bool = False  # resample the result bicubically


PRESET_CONFIGS = {
    Preset.FAST: PresetConfig(
        0.85, 2, 1, webcam_interval_s=0.055, polarization_interval_s=0.12, mesh_interval_frames=8
    ),
    Preset.BALANCED: PresetConfig(
        0.56, 3, 1, polarization_interval_s=0.055, mesh_interval_frames=4
    ),
    Preset.BEST: PresetConfig(0.42, 4, 1, is_cubic=True),
    Preset.PAPER: PresetConfig(0.6, mesh_interval_frames=2),
}
