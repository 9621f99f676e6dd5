"""The UI's interface to the engine. This module does not import Qt."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from capture.frame import FPS, CameraInfo, Image, Sensor
from pipeline.options import Preset, Prior


class Output(StrEnum):
    AUTO = "auto"
    OBS = "obs"
    NONE = "none"


@dataclass(frozen=True)
class Settings:
    """The user's settings. Field names are the keys of settings.ini and `pdprior-cam set`."""

    enabled: bool = True
    strength: float = 1.0
    preset: Preset = Preset.BALANCED
    prior: Prior = Prior.LEARNED  # `Preset.PAPER` ignores it
    source: str = "auto"  # auto, demo, a camera's name or id, or a file or directory to loop
    output: Output = Output.AUTO
    size: str = "1280x720"
    always_on: bool = False  # keep the camera open even if no app is reading
    step_down: bool = True  # under load, fall back to a faster preset instead of dropping frames
    brightness: float = 0.0  # this and the next four are `pipeline.options.ImageAdjustments`
    warmth: float = 0.0
    zoom: float = 1.0
    pan_x: float = 0.0
    pan_y: float = 0.0
    mains_hz: int = 0  # anti-flicker: 50, 60, or 0 for automatic
    sensor: str = "auto"  # or a `capture.frame.Sensor`, to override the detected sensor type
    layout: str = "auto"  # or a mosaic's layout, such as "90,45,135,0 RGGB"
    mirror: bool = True  # affects only the preview
    welcomed: bool = False  # the user has completed the first-run guide
    camera_enabled: bool = True  # False releases the camera, whatever else asks for it
    follow_face: bool = False  # pan and zoom with the face; `zoom`, `pan_x` and `pan_y` are ignored
    rotation: int = 0  # one of `ROTATIONS_DEG`: how far the camera's image is turned clockwise


ROTATIONS_DEG = (0, 90, 180, 270)

FRAME_BUDGET_MS = 0.9 * 1000 / FPS
"""A longer frame time would drop frames. It is under the frame interval, to allow for jitter."""

SETTING_RANGES = {
    "strength": (0, 1),
    "brightness": (-1, 1),
    "warmth": (-1, 1),
    "zoom": (1, 3),
    "pan_x": (-1, 1),
    "pan_y": (-1, 1),
}
"""The inclusive minimum and maximum of each float in `Settings`, for validation and sliders."""


class State(StrEnum):
    IDLE = "idle"  # the source is closed; `Status.camera` says why
    LIVE = "live"
    OFF = "off"  # live, with glare removal switched off
    ATTENTION = "attention"  # see `Status.source_problem` and `Status.output_problem`


class CameraState(StrEnum):
    """Whether the source is open and, if not, what would open it."""

    ON = "on"
    STANDBY = "standby"  # it opens when an app reads the virtual camera
    STOPPED = "stopped"  # readers are undetectable, so it opens at `Engine.set_camera_started`
    DISABLED = "disabled"  # `Settings.camera_enabled` is False


@dataclass(frozen=True)
class Status:
    """An immutable snapshot of the engine's state."""

    state: State = State.IDLE
    source: str = ""  # the name of the source in use
    polarization: bool = False  # whether that source is a polarization camera
    preset: Preset = Preset.BALANCED  # the active preset, which may be a fallback
    preset_note: str = ""  # why `preset` differs from `Settings.preset`, or empty
    prior_note: str = ""  # why the selected prior leaves the image unchanged, or empty
    removing: bool = True  # False while overload or an error bypasses glare removal
    strength: float = 1.0
    size: str = "1280x720"  # the active size; a change applies once no app is reading
    fps: float = 0.0
    delay_ms: float = 0.0  # latency from a frame's capture to its delivery to the output
    frames: int = 0  # frames delivered to the output since startup
    lost: int = 0  # frames dropped in favour of a newer one since startup
    device: str = ""  # the virtual camera's name in other apps; empty when there is none
    reading: bool | None = False  # whether an app reads `device`; None if undetectable
    faces: int = 0
    stubborn_glare: bool = False  # persistent unpolarized glare, which cannot be removed
    source_problem: str = ""  # one line with the cause and the fix, or empty
    output_problem: str = ""  # the same for the virtual camera
    settings_problem: str = ""  # the same for changes that could not be saved
    demo_standing_in: bool = False  # there is no camera, so only the preview shows the demo
    cameras: tuple[CameraInfo, ...] = ()
    cost_ms: dict[Preset, float] = field(default_factory=dict)  # CPU time per frame
    camera: CameraState = CameraState.STANDBY
    camera_started: bool = False  # `Engine.set_camera_started(True)` is in effect
    overloaded: bool = False  # load, and nothing else, is the cause of `preset_note`
    manual_lens: bool = False  # the source is a machine vision camera, which is focused by hand


@dataclass(frozen=True)
class Preview:
    """The latest frame before and after removal, each (rows, columns, 3) uint8 sRGB."""

    frame_index: int  # increases with each frame, so the UI can skip redundant repaints
    before: Image
    after: Image
    # The largest face's steady position, for `pipeline.eyes.crop_eyes`; None without a face.
    head_to_image: Image | None = None


class Request(StrEnum):
    """A request from another process, which the control server forwards to the UI."""

    SHOW = "show"
    QUIT = "quit"


class Engine(Protocol):
    """The running engine. Every member is thread-safe and non-blocking."""

    @property
    def settings(self) -> Settings: ...

    @property
    def status(self) -> Status: ...

    @property
    def preview(self) -> Preview | None:
        """The latest frame, or None if the preview is hidden or no frame has arrived."""

    def update_settings(self, **changes: object) -> None:
        """Apply and save these `Settings` fields, or raise `InputError` and apply none."""

    def set_preview_visible(self, is_visible: bool) -> None:
        """Set whether the preview is visible. The source stays open while it is."""

    def set_camera_started(self, is_started: bool) -> None:
        """Start or stop the camera where `Status.reading` is None. This is never saved.

        Starting also sets `Settings.camera_enabled`. Sleep, a screen lock and disabling stop it.
        """

    def set_demo_sensor(self, sensor: Sensor | None) -> None:
        """Simulate `sensor` in the demo, in place of `Settings.sensor`. This is never saved."""

    def find_cameras(self) -> None:
        """Start camera discovery. The result appears in `Status.cameras`."""

    def measure_presets(self) -> None:
        """Profile the unmeasured presets while no app can be reading; see `Status.cost_ms`."""
