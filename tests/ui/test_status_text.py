"""The header, the banners and the presets' times agree for every status of the engine."""

from hypothesis import given, settings, strategies

from app.live.processing.adaptive_pipeline import PASSTHROUGH_NOTE, TOO_SLOW_NOTE
from app.live.processing.preset_controller import FALLBACK_PRESETS
from pipeline.options import Preset
from ui import status_text
from ui.contract import FRAME_BUDGET_MS, CameraState, Settings, State, Status

PRESETS = strategies.sampled_from(Preset)


@strategies.composite
def draw_engine_state(draw):
    """Return `Settings` and a `Status` whose fields are related as the engine relates them."""

    def draw_flag():
        return draw(strategies.booleans())

    def draw_one(*values):
        return draw(strategies.sampled_from(values))

    camera = draw_one(CameraState.ON, CameraState.ON, *CameraState)
    user_settings = Settings(
        enabled=draw_one(True, True, False),
        strength=draw_one(1.0, 0.5, 0.0),
        preset=draw(PRESETS),
        always_on=draw_flag(),
        camera_enabled=camera != CameraState.DISABLED,
    )
    is_streaming = camera == CameraState.ON and draw_one(True, True, False)
    fallbacks = (*FALLBACK_PRESETS[user_settings.preset], None)  # None bypasses removal
    is_overloaded = is_streaming and draw_flag()
    preset = draw_one(*fallbacks) if is_overloaded else user_settings.preset
    has_error = is_streaming and draw_one(False, False, True)
    output_problem = draw_one("", "", "There is no virtual camera.")
    running_state = State.LIVE if user_settings.enabled else State.OFF
    state = running_state if camera == CameraState.ON else State.IDLE
    return user_settings, Status(
        state=State.ATTENTION if output_problem else state,
        camera=camera,
        camera_started=draw_flag(),
        source="C920" if is_streaming else "",
        preset=preset or Preset.FAST,
        preset_note=TOO_SLOW_NOTE.format(user_settings.preset) if is_overloaded else "",
        prior_note=PASSTHROUGH_NOTE if is_streaming and draw_one(False, False, True) else "",
        overloaded=is_overloaded,
        removing=preset is not None and not has_error,
        strength=user_settings.strength * user_settings.enabled,
        reading=draw_one(True, False, None),
        stubborn_glare=is_streaming and draw_flag(),
        output_problem=output_problem,
        cost_ms=draw(strategies.dictionaries(PRESETS, strategies.floats(1, 100))),
    )


@settings(max_examples=300)
@given(draw_engine_state())
def test_header_agrees_with_banners(engine_state):
    user_settings, status = engine_state
    header = status_text.format_state(status)
    hint_titles = [notice.title for notice in status_text.get_hints(user_settings, status)]
    bypass_titles = {status_text.PAUSED_TITLE, status_text.PASSTHROUGH_TITLE}
    is_working = status.source and status.strength and status.removing and not status.prior_note
    assert (header == "Needs attention") == bool(status_text.get_warnings(status))
    assert (header in ("Ready", "Live")) == bool(is_working and not status.output_problem)
    if header in bypass_titles:
        assert hint_titles[0] == header
    if bypass_titles.intersection(hint_titles):
        assert header in (hint_titles[0], "Needs attention")
        assert not any(title.startswith("Using") for title in hint_titles)
    if header in status_text.IDLE_TITLES.values():
        assert status.camera != CameraState.ON
        assert not hint_titles


@settings(max_examples=300)
@given(draw_engine_state())
def test_no_preset_that_drops_frames_shows_a_time_as_if_it_fitted(engine_state):
    user_settings, status = engine_state
    for preset in Preset:
        text = status_text.format_frame_time(status, preset)
        if f"The {preset} preset would drop frames" in status.preset_note:
            assert text == status_text.TOO_SLOW_TITLE
        if text.endswith(" ms"):
            assert status.cost_ms[preset] <= FRAME_BUDGET_MS
        if text == status_text.TOO_SLOW_TITLE:
            hints = status_text.get_hints(user_settings, status)
            assert f"Using {preset.capitalize()} for now" not in [hint.title for hint in hints]
