"""What the pipeline returns for a frame."""

from collections.abc import Callable
from dataclasses import dataclass, field

from capture.frame import Box, Image
from pipeline.develop.viewport import Viewport
from pipeline.patches import Patch
from pipeline.timing import Stopwatch


@dataclass(frozen=True)
class Result:
    """Images are (rows, columns, 3) uint8 sRGB unless noted, and the caller owns them."""

    image: Image
    before: Image | None = None  # with `Options.before`
    layers: dict[str, Image] = field(default_factory=dict)  # with `Options.layers`
    faces: tuple[Box, ...] = ()  # in the frame that came in, the largest first
    has_persistent_glare: bool = False  # hardly polarized glare has lasted for seconds
    error: Exception | None = None  # tracking or removal failed, so `image` is unprocessed
    stages_ms: dict[str, float] = field(default_factory=dict)  # CPU time
    glare_face_count: int = 0  # regions whose opacity is not all zero; `Region.FRAME` is one region
    # With `Options.removed_radiance`: the changed pixels, before rendering and the resize.
    removed_radiance: tuple[Patch, ...] = ()
    # With `Options.before` and a face: the 3 x 3 transform from the largest face's head coordinates
    # (millimetres from the midpoint between the eyes) to the pixels of `image`.
    head_to_image: Image | None = None
    viewport: Viewport | None = None  # the part of the frame that `image` shows


@dataclass(frozen=True)
class DeferredResult:
    """A `Result` before the colour matrix, tone curve and resize. Any thread may finish it."""

    render_image: Callable[[], Image]
    before: Image | None
    layers: dict[str, Image]
    faces: tuple[Box, ...]
    has_persistent_glare: bool
    error: Exception | None
    stages_ms: dict[str, float]
    glare_face_count: int = 0
    removed_radiance: tuple[Patch, ...] = ()
    head_to_image: Image | None = None
    viewport: Viewport | None = None

    def render_result(self) -> Result:
        stopwatch = Stopwatch()
        image = self.render_image()
        stopwatch.record_lap("finish")
        fields = self.before, self.layers, self.faces, self.has_persistent_glare, self.error
        stages_ms = self.stages_ms | stopwatch.laps_ms
        extras = self.glare_face_count, self.removed_radiance, self.head_to_image, self.viewport
        return Result(image, *fields, stages_ms, *extras)
