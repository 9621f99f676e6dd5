"""Removes eyeglass glare from NumPy arrays. This is the public API; see docs/api.md."""

from capture.frame import Encoding, InputError
from pdprior.layers import Layers
from pdprior.reader import InputFrame, read_frames
from pdprior.removal import GlareRemover, remove_glare, separate_layers
from pipeline.options import PaperOptions, Preset, Prior, Region

__all__ = [
    "Encoding",
    "GlareRemover",
    "InputError",
    "InputFrame",
    "Layers",
    "PaperOptions",
    "Preset",
    "Prior",
    "Region",
    "read_frames",
    "remove_glare",
    "separate_layers",
]
