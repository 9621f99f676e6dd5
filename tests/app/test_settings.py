import dataclasses
from unittest import mock

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from app import settings
from app.cli import main
from capture.frame import InputError
from pipeline.options import Preset
from ui.contract import SETTING_RANGES, Settings

VERSION_1_TEXT = """\
[pdprior-cam]
version = 1
strength = 0.5
preset = best
always_on = True
source = C:\\Users\\Zoë\\new 100% #1; frames
"""
VERSION_1_SETTINGS = Settings(
    strength=0.5, preset=Preset.BEST, always_on=True, source="C:\\Users\\Zoë\\new 100% #1; frames"
)


def read_quarantined_files():
    return [
        path.read_bytes() for path in settings.get_settings_path().parent.glob("settings-*.ini")
    ]


def test_missing_file_loads_defaults_and_is_not_created():
    assert settings.load_settings() == Settings()
    assert not settings.get_settings_path().exists()


def test_every_setting_is_saved_and_loaded():
    assert list(settings.SETTING_KEYS) == [field.name for field in dataclasses.fields(Settings)]
    settings.save_settings(dataclasses.asdict(VERSION_1_SETTINGS))
    assert settings.load_settings() == VERSION_1_SETTINGS
    assert "version = 1" in settings.get_settings_path().read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_file_loads_in_each_encoding_and_newline_style(encoding, newline):
    settings.get_settings_path().write_text(VERSION_1_TEXT, encoding, newline=newline)
    assert settings.load_settings() == VERSION_1_SETTINGS


def test_hand_edited_file_loads():
    settings.get_settings_path().write_bytes(
        "; für später\r\n[pdprior-cam]\r\nStrength=0,7\r\n\r\nPRESET = Fast \r\nmirror: OFF\r\n"
        'source = "D:\\temp\\a b"\r\nsize = 1920 X 1080\r\nzoom = 3\r\nzoom = 2'.encode("cp1252")
    )
    assert settings.load_settings() == Settings(
        strength=0.7,
        preset=Preset.FAST,
        mirror=False,
        source="D:\\temp\\a b",
        size="1920x1080",
        zoom=2,
    )


def test_invalid_line_does_not_affect_other_lines():
    settings.get_settings_path().write_text(
        '[PDPrior-Cam]\nversion = "1" ; keep\nstrength = 0.5 # half\n  zoom = 2\nmirror off\npreset'
    )
    settings.save_settings({"warmth": 1})
    assert (settings.load_settings(), read_quarantined_files()) == (
        Settings(strength=0.5, zoom=2, warmth=1),
        [],
    )
    assert "mirror off" in settings.get_settings_path().read_text()


def test_save_preserves_unknown_keys_and_invalid_values(caplog):
    settings.get_settings_path().write_text(
        VERSION_1_TEXT + "zoom = lots\nhat = red\n[other]\nx = 1\n", "utf-8"
    )
    settings.save_settings({"warmth": 0.25})
    assert settings.load_settings() == dataclasses.replace(VERSION_1_SETTINGS, warmth=0.25)
    assert "zoom cannot be 'lots'" in caplog.text
    for line in ("zoom = lots", "hat = red", "[other]"):
        assert line in settings.get_settings_path().read_text("utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_save_preserves_comments_and_line_order(encoding):
    template = (
        "# für später\n[PDPrior-Cam]\nversion = 1 ; keep\n\n; zoom = 3\nzoom = 1.1\n"
        "zoom = {zoom}  # the last one counts\n{warmth}\n# notes\n[other]\nzoom = 9\n"
    )
    settings.get_settings_path().write_text(template.format(zoom=1.2, warmth=""), encoding)
    settings.save_settings({"zoom": 2, "warmth": 0.5})
    expected = template.format(zoom=2, warmth="warmth = 0.5\n")
    assert settings.get_settings_path().read_text("utf-8") == expected
    assert settings.load_settings() == Settings(zoom=2, warmth=0.5)


@pytest.mark.parametrize("key", SETTING_RANGES)
def test_range_limits_are_inclusive(key):
    for limit, step in zip(SETTING_RANGES[key], (-0.01, 0.01), strict=True):
        assert getattr(settings.apply_changes(Settings(), {key: limit}), key) == limit
        with pytest.raises(InputError, match=key):
            settings.apply_changes(Settings(), {key: limit + step})


def test_default_values_pass_validation_with_their_types():
    defaults = dataclasses.asdict(Settings())
    validated = dataclasses.asdict(settings.apply_changes(Settings(), defaults))
    assert validated == defaults
    assert list(map(type, validated.values())) == list(map(type, defaults.values()))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        bytes(200),
        b"\xff\xfe[",
        b'{"strength": 0.5}',
        b"[pdprior-cam]\nversion = one",
        b"[pdprior-cam]\nversion = 2\nstrength = 0.5",
    ],
)
def test_corrupt_or_newer_file_is_quarantined(content):
    settings.get_settings_path().write_bytes(content)
    assert settings.load_settings() == Settings()
    settings.save_settings({"zoom": 2})
    assert (settings.load_settings().zoom, read_quarantined_files()) == (2, [content])


def test_corrupt_read_only_file_loads_defaults_and_is_not_modified(monkeypatch):
    def raise_read_only(*_):
        raise OSError(30, "Read-only file system")

    settings.get_settings_path().write_text("nonsense")
    monkeypatch.setattr("pathlib.Path.rename", raise_read_only)
    assert settings.load_settings() == Settings()
    with pytest.raises(InputError, match="Read-only"):
        settings.save_settings({"zoom": 2})
    assert settings.get_settings_path().read_text() == "nonsense"


def test_transient_read_error_does_not_rename_valid_file():
    settings.save_settings({"zoom": 2})
    with mock.patch("pathlib.Path.read_bytes", side_effect=OSError(24, "Too many open files")):
        assert settings.load_settings() == Settings()
        with pytest.raises(InputError, match="Too many open files"):
            settings.save_settings({"warmth": 0.5})
    assert (settings.load_settings(), read_quarantined_files()) == (Settings(zoom=2), [])


def test_doctor_does_not_rename_newer_file(caplog):
    content = b"[pdprior-cam]\nversion = 2\nzoom = 2\n"
    settings.get_settings_path().write_bytes(content)
    with mock.patch("app.doctor.checks.run_checks", return_value=[]) as run_checks:
        assert CliRunner().invoke(main, ["doctor"]).exit_code == 0
    run_checks.assert_called_once_with(Settings())
    assert (settings.get_settings_path().read_bytes(), read_quarantined_files()) == (content, [])
    assert "a newer release wrote it" in caplog.text


def test_failed_save_preserves_previous_file(monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    settings.save_settings({"zoom": 2})
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space"):
        settings.save_settings({"zoom": 3})
    assert settings.load_settings().zoom == 2
    assert list(settings.get_settings_path().parent.iterdir()) == [settings.get_settings_path()]


@pytest.mark.parametrize(
    ("key", "text", "fix"),
    [
        ("hat", "red", "strength, preset"),
        ("source", "", "auto, demo"),
        ("source", "a\nb", "auto, demo"),
        ("strength", "nan", "from 0 to 1"),
        ("strength", "70", "from 0 to 1"),
        ("preset", "good", "fast, balanced"),
        ("prior", "trained", "learned, untrained"),
        ("size", "641x480", "even"),
        ("enabled", "perhaps", "on or off"),
        ("mains_hz", "55", "0, 50, 60"),
        ("layout", "1,2,3", "90,45,135,0"),
    ],
)
def test_invalid_value_error_names_valid_values(key, text, fix):
    with pytest.raises(InputError, match=fix):
        settings.apply_changes(Settings(), {key: text})


@given(st.sampled_from(list(settings.SETTING_KEYS)), st.text() | st.floats(-1, 3))
def test_accepted_values_round_trip_through_file(key, value):
    try:
        accepted = getattr(settings.apply_changes(Settings(), {key: value}), key)
    except InputError:
        return
    settings.save_settings({key: accepted})
    assert getattr(settings.load_settings(), key) == accepted
