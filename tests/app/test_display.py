import sys

import pytest

from app import display

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems have a display")


@pytest.fixture(autouse=True)
def headless_environment(monkeypatch):
    for variable in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(display, "QT_LIBRARIES", {"libc.so.6": "libc6"})


def test_missing_display_is_reported():
    assert "no display" in display.check_display()


def test_offscreen_platform_needs_no_display(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert display.check_display() == ""


@pytest.mark.parametrize(
    ("variable", "table"), [("DISPLAY", "X11_LIBRARIES"), ("WAYLAND_DISPLAY", "WAYLAND_LIBRARIES")]
)
def test_error_lists_only_missing_libraries(monkeypatch, variable, table):
    monkeypatch.setenv(variable, "unused")
    monkeypatch.setattr(display, table, {"libno.so.0": "libno0", "libnot.so.1": "libnot1"})
    assert display.check_display().endswith("sudo apt install libno0 libnot1")


def test_one_working_platform_is_enough(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb;offscreen:enable_fonts")
    monkeypatch.setattr(display, "X11_LIBRARIES", {"libno.so.0": "libno0"})
    assert display.check_display() == ""
