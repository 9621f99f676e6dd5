from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QTextDocumentFragment

from pipeline.options import Preset, Prior
from ui import status_text, theme
from ui.contract import CameraState, State, Status
from ui.widgets import Paragraph


@pytest.mark.parametrize("page_title", ["Glare", "Picture", "Camera", "Set-up guide"])
def test_every_control_is_in_tab_order_and_has_accessible_name(driver, page_title):
    driver.click_buttons(page_title)
    driver.wait_until(driver.find_control("Snapshot").isEnabled)
    driver.check_keyboard_access()


def test_arrow_keys_select_preset(driver, engine):
    driver.wait_until(driver.window.isActiveWindow)
    driver.find_control("Balanced").setFocus()
    driver.press_key("Balanced", Qt.Key.Key_Down)
    assert engine.settings.preset == Preset.BEST


def test_glare_page_requests_profiling_and_shows_frame_times(driver, engine, override_status):
    driver.wait_until(lambda: engine.profiling_requested)
    override_status(cost_ms={Preset.FAST: 7.6, Preset.PAPER: 1240.0})
    assert "Fast\n8 ms" in driver.get_visible_text()
    assert "Paper\n1.2 s, drops frames\nThe published" in driver.get_visible_text()


def test_uninstalled_preset_is_not_listed(model, open_window):
    model.platform_services = replace(
        model.platform_services, presets=(Preset.FAST, Preset.BALANCED, Preset.BEST)
    )
    driver = open_window()
    assert driver.find_controls("Best")
    assert not driver.find_controls("Paper")


def test_paper_install_hint_is_shown(model, open_window):
    model.platform_services = replace(
        model.platform_services, paper_install_hint="Run `launch.py --with-paper` once."
    )
    assert "launch.py --with-paper" in open_window().get_visible_text()


def test_prior_control_changes_setting_and_caption(driver, engine):
    assert status_text.PRIOR_DESCRIPTIONS[Prior.LEARNED] in driver.get_visible_text()
    driver.click_buttons("Untrained")
    assert engine.settings.prior is Prior.UNTRAINED
    assert status_text.PRIOR_DESCRIPTIONS[Prior.UNTRAINED] in driver.get_visible_text()
    paper = replace(engine.settings, preset=Preset.PAPER)
    assert status_text.describe_prior(paper, Status()) == status_text.PAPER_IGNORES_PRIOR


def test_camera_type_descriptions_are_shown(driver, override_status, model):
    assert status_text.WEBCAM_DESCRIPTION in driver.get_visible_text()
    assert status_text.POLARIZATION_DESCRIPTION in driver.get_visible_text()
    override_status(source="Demo", polarization=True)
    assert "Polarization camera\nSimulated in the demo" in driver.get_visible_text()


@pytest.mark.parametrize(
    ("status", "expected_text"),
    [
        ({"source_problem": "It is unplugged."}, "It is unplugged."),
        ({"output_problem": "Run `pdprior-cam doctor --fix`."}, "Open the Set-up guide."),
        ({"stubborn_glare": True}, "Move the lamp aside, or tilt your glasses"),
        ({"settings_problem": "The disk is full."}, "The disk is full."),
        ({"preset": Preset.FAST, "preset_note": "Too slow."}, "Using Fast for now\nToo slow."),
        ({"prior_note": "Nothing to measure."}, "No glare is being removed\nNothing to measure."),
        ({"removing": False}, "Glare removal is paused\nIt has met a fault"),
    ],
)
def test_notice_is_shown_once_and_removed_when_resolved(
    driver, engine, override_status, status, expected_text
):
    override_status(state=State.LIVE, camera=CameraState.ON, source="C920", **status)
    override_status(fps=29.0)
    driver.wait_until(lambda: driver.get_visible_text().count(expected_text) == 1)
    engine.status_overrides = {}
    driver.wait_until(lambda: expected_text not in driver.get_visible_text())


def test_preset_change_shows_no_fallback_notice(driver, override_status):
    override_status(state=State.LIVE, preset=Preset.BALANCED)
    driver.click_buttons("Best")
    driver.qtbot.wait(20)
    assert "for now" not in driver.get_visible_text()


def test_caption_reports_unavailable_reader_detection(driver, override_status):
    driver.click_buttons("Camera")
    assert "only during a call" in driver.get_visible_text()
    override_status(reading=None)
    assert "only after Start camera" in driver.get_visible_text()


def test_autostart_switch_enables_autostart(driver, platform_services):
    driver.click_buttons("Camera", "Start at login")
    assert platform_services.autostart.enabled


def test_autostart_write_error_is_shown_and_switch_stays_off(model, driver):
    class ReadOnlyAutostart:
        def raise_permission_error(self, enabled):
            raise PermissionError(13, "Permission denied", "autostart")

        enabled = property(lambda self: False, raise_permission_error)

    model.platform_services = replace(model.platform_services, autostart=ReadOnlyAutostart())
    driver.click_buttons("Camera", "Start at login")
    driver.wait_until(lambda: "Permission denied" in driver.get_visible_text())
    assert not driver.find_control("Start at login").isChecked()


def test_paragraph_escapes_html(qapp):
    name = '<img src="x"> R&D <b>cam</b>'
    assert QTextDocumentFragment.fromHtml(Paragraph(name).text()).toPlainText() == name


def compute_luminance(colour):
    levels = [((level + 0.055) / 1.055) ** 2.4 for level in QColor(colour).getRgbF()[:3]]
    return 0.2126 * levels[0] + 0.7152 * levels[1] + 0.0722 * levels[2]


@pytest.mark.parametrize("palette", [theme.LIGHT, theme.DARK])
def test_text_contrast_meets_wcag_aa(palette):
    backgrounds = [
        palette.window,
        palette.surface,
        palette.field_background,
        palette.selection,
        palette.warning_background,
    ]
    pairs = [
        (foreground, background)
        for foreground in (palette.text, palette.muted)
        for background in backgrounds
    ]
    for pair in [*pairs, (palette.accent, palette.surface), (palette.on_accent, palette.accent)]:
        darker, lighter = sorted(map(compute_luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_window_follows_colour_scheme_change(driver, qapp, monkeypatch):
    monkeypatch.setattr(theme, "get_palette", lambda: theme.DARK)
    qapp.styleHints().colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert driver.window.grab().toImage().pixelColor(2, 2) == QColor(theme.DARK.window)
