"""The engine's configuration, which `LiveEngine` replaces as a whole at each change."""

from dataclasses import dataclass, field

from app.live.output.backends import get_virtual_camera_name
from app.live.output.worker import OutputConfig
from app.settings import parse_output_size
from capture.frame import Encoding, Sensor
from capture.sources import SourceSpec, parse_layout
from pipeline.options import ImageAdjustments, Options, PaperOptions
from ui.contract import Settings


@dataclass(frozen=True)
class EngineConfig:
    """The settings and the per-run flags, from which each component's options are derived."""

    settings: Settings
    preview_visible: bool = False
    preferred_source: str | None = None  # the saved source, which `--source auto` tries first
    encoding: Encoding | None = None
    paper: PaperOptions = field(default_factory=PaperOptions)
    profile_presets: bool = False
    # Where readers are undetectable, either of these two opens the source.
    camera_started: bool = False  # until the user stops the camera, or is away
    assumes_reader: bool = False  # for the whole run
    is_user_away: bool = False  # the screen is locked, or the computer has just woken
    demo_sensor: Sensor | None = None  # replaces `Settings.sensor`, for the demo alone

    @property
    def output_config(self) -> OutputConfig:
        return OutputConfig(self.settings.output, parse_output_size(self.settings.size))

    @property
    def effective_strength(self) -> float:
        return self.settings.strength if self.settings.enabled else 0.0

    @property
    def sensor(self) -> Sensor | None:
        return None if self.settings.sensor == "auto" else Sensor(self.settings.sensor)

    @property
    def demo_spec(self) -> SourceSpec:
        return SourceSpec("demo", self.demo_sensor or self.sensor)

    def build_source_specs(self) -> list[SourceSpec]:
        """Return the sources to try, in order."""
        settings = self.settings
        layout = None if settings.layout == "auto" else parse_layout(settings.layout)
        output_name = get_virtual_camera_name(settings.output)
        preferred = [self.preferred_source] if self.preferred_source else []
        return [
            self.demo_spec
            if source == "demo"
            else SourceSpec(
                source, self.sensor, self.encoding, layout, settings.mains_hz, output_name
            )
            for source in (*preferred, settings.source)
        ]

    def build_pipeline_options(self, size_wh: tuple[int, int]) -> Options:
        settings = self.settings
        adjustments = ImageAdjustments(
            settings.brightness, settings.warmth, settings.zoom, settings.pan_x, settings.pan_y
        )
        return Options(
            settings.preset,
            self.effective_strength,
            size_wh,
            adjustments=adjustments,
            paper=self.paper,
            before=self.preview_visible,
            prior=settings.prior,
            follow_face=settings.follow_face,
            rotation_deg=settings.rotation,
        )
