import plistlib
from pathlib import Path

import pytest

from app.autostart.macos import LaunchAgent

BUNDLE = Path("/Applications/R&D <new>/PDPrior Cam.app")


@pytest.mark.parametrize(
    ("python", "expected_arguments"),
    [
        ("/Users/zoë/venv/bin/python", ["/Users/zoë/venv/bin/python", "-m", "app"]),
        (f"{BUNDLE}/Contents/MacOS/python", ["/usr/bin/open", "-g", str(BUNDLE), "--args"]),
    ],
)
def test_enabled_setter_writes_and_deletes_plist(tmp_path, monkeypatch, python, expected_arguments):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    entry = LaunchAgent([python, "-m", "app", "--background"])
    assert not entry.enabled
    entry.enabled = True
    assert entry.enabled
    (plist_path,) = (tmp_path / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(plist_path.read_bytes())
    assert agent["ProgramArguments"] == [*expected_arguments, "--background"]
    assert agent["RunAtLoad"]
    entry.enabled = False
    assert not plist_path.exists()
