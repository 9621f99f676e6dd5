"""Formats the engine's state as text for the tray and the window. This does not import Qt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.options import Preset, Prior
from ui.contract import FRAME_BUDGET_MS, CameraState, Settings, State, Status
from ui.fix_text import reword_live_message

APP_NAME = "PDPrior Cam"

PRESET_DESCRIPTIONS = {
    Preset.FAST: "Lightest on the processor",
    Preset.BALANCED: "Right for most calls",
    Preset.BEST: "Cleanest, for a fast computer",
    Preset.PAPER: "The published method, for reference",
}

PRIOR_DESCRIPTIONS = {
    Prior.LEARNED: "A small network, trained on simulated glare. For any camera.",
    Prior.UNTRAINED: "No trained weights but the face models. Needs a polarization camera.",
}
PAPER_IGNORES_PRIOR = "The paper preset ignores this setting."

WEBCAM_DESCRIPTION = (
    "A small network, trained on simulated glare, weakens glare. "
    "It cannot bring back an eye that glare hides completely."
)
POLARIZATION_DESCRIPTION = "It also measures the glare in each frame, so more of it goes."

IDLE_TITLES = {
    CameraState.STANDBY: "Standing by for a call",
    CameraState.STOPPED: "Camera not started",
    CameraState.DISABLED: "Switched off",
}
PAUSED_TITLE = "Glare removal is paused"
PASSTHROUGH_TITLE = "No glare is being removed"
TOO_SLOW_TITLE = "Too slow now"


@dataclass(frozen=True)
class Notice:
    title: str
    text: str  # the cause and the fix


def format_status_line(status: Status) -> str:
    parts = [format_state(status)]
    if status.fps:
        parts += [f"{status.fps:.0f} fps", f"{status.delay_ms:.0f} ms delay"]
    return " · ".join(parts)


def format_state(status: Status) -> str:
    if status.state == State.ATTENTION:
        return "Needs attention"
    if status.camera != CameraState.ON:
        return IDLE_TITLES[status.camera]
    if not status.source:
        return "Starting"
    if not status.strength:
        return "Glare removal off"
    if notice := _get_bypass_notice(status):
        return notice.title
    return "Ready" if status.reading is False else "Live"


def format_placeholder(settings: Settings, status: Status) -> str:
    """Return the text of the preview while it has no frame."""
    if not settings.camera_enabled:
        return "The camera is off"
    return "No picture" if status.source_problem else "Starting the camera…"


def needs_manual_start(settings: Settings, status: Status) -> bool:
    """Return whether only the user can tell the app that a call has begun or ended."""
    return status.reading is None and settings.camera_enabled and not settings.always_on


def format_start_action(status: Status) -> str:
    return "Stop camera" if status.camera_started else "Start camera"


def is_demo(settings: Settings, status: Status) -> bool:
    return status.demo_standing_in or settings.source == "demo"


def format_source_line(settings: Settings, status: Status) -> str:
    """Return the name of the source that the preview shows."""
    if not is_demo(settings, status):
        return status.source
    return "Simulated demo, not sent to calls" if status.demo_standing_in else "Simulated demo"


def format_percent(fraction: float) -> str:
    return f"{fraction:.0%}"


def format_frame_time(status: Status, preset: Preset) -> str:
    """Return the measured time per frame of `preset`, or what stands in its place.

    A time is measured once, so none is shown for a preset that the present load has ruled out.
    """
    rank = list(Preset).index  # from the cheapest
    is_ruled_out = rank(preset) > rank(status.preset) or not status.removing
    if status.overloaded and is_ruled_out:
        return TOO_SLOW_TITLE
    frame_time_ms = status.cost_ms.get(preset)
    if frame_time_ms is None:
        return "Timed when used"
    text = f"{frame_time_ms / 1000:.1f} s" if frame_time_ms >= 1000 else f"{frame_time_ms:.0f} ms"
    return f"{text}, drops frames" if frame_time_ms > FRAME_BUDGET_MS else text


def format_preset_title(preset: Preset) -> str:
    return preset.capitalize()


def describe_prior(settings: Settings, status: Status) -> str:
    """Return the caption of the prior control. A preset that replaces `paper` uses the prior."""
    if settings.preset == Preset.PAPER and not status.preset_note:
        return PAPER_IGNORES_PRIOR
    return PRIOR_DESCRIPTIONS[settings.prior]


def get_source_titles(status: Status) -> dict[str, str]:
    """Map each selectable value of `Settings.source` to its title."""
    cameras = {
        camera.id: f"{camera.name} (polarization)" if camera.polarization else camera.name
        for camera in status.cameras
    }
    return {"auto": "Automatic", **cameras, "demo": "Demo (simulated)"}


def get_menu_entries(titles: Mapping[Any, str], current_value: object) -> list[tuple[Any, str]]:
    """Return (value, title) pairs, with `current_value` appended if `titles` lacks it."""
    return [
        *titles.items(),
        *([] if current_value in titles else [(current_value, str(current_value))]),
    ]


def describe_camera_usage(status: Status) -> str:
    """Return the caption that explains when the camera is open if `always_on` is False."""
    period = "after Start camera" if status.reading is None else "during a call"
    return f"Otherwise it runs only {period}, or while this window is open."


def get_warnings(status: Status) -> list[Notice]:
    """Return a notice for each error that requires user action."""
    source_title = "Showing the demo, here only" if status.demo_standing_in else "Check the camera"
    messages = {
        source_title: status.source_problem,
        "Calls cannot see this yet": status.output_problem,
        "Changes last only until you quit": status.settings_problem,
    }
    return [Notice(title, reword_live_message(text)) for title, text in messages.items() if text]


def get_hints(settings: Settings, status: Status) -> list[Notice]:
    """Return notices about a running camera, in order of priority."""
    if status.camera != CameraState.ON or not status.source:
        return []
    notices = _get_quality_notices(status) if status.strength else []
    if needs_manual_start(settings, status) and not status.camera_started:
        notices.append(
            Notice(
                "The camera stops when you close this window",
                "Until then, a call on OBS's camera sees you. Press Start camera to keep it on.",
            )
        )
    return notices


def _get_quality_notices(status: Status) -> list[Notice]:
    if bypass_notice := _get_bypass_notice(status):
        return [bypass_notice]
    notices = []
    if status.preset_note:
        title = f"Using {format_preset_title(status.preset)} for now"
        notices.append(Notice(title, status.preset_note))
    if status.stubborn_glare:
        fix = "Move the lamp aside, or tilt your glasses down a little."
        notices.append(Notice("Some of this glare cannot be removed", fix))
    return notices


def _get_bypass_notice(status: Status) -> Notice | None:
    """Return why the output is unprocessed although removal is on. The header repeats its title."""
    if status.prior_note:
        return Notice(PASSTHROUGH_TITLE, status.prior_note)
    if status.removing:
        return None
    if status.overloaded:
        cause = "This computer cannot keep up. Close other programs, or lower the Output size."
    else:
        cause = "It has met a fault, so the plain picture goes out. Press Show log for the cause."
    return Notice(PAUSED_TITLE, cause)
