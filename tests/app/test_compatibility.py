"""Formats that users rely on: the keys of `status --json`, and version 1 of `settings.ini`.

`data/settings-0553ca8.ini` was written by that release, through `pdprior-cam set` of every key.
"""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from app import control, settings
from app.cli import main
from capture.frame import CameraInfo
from pipeline.options import Preset
from ui.contract import Settings, State, Status

RELEASED_SETTINGS_PATH = Path(__file__).parent / "data" / "settings-0553ca8.ini"
RELEASED_SETTINGS = {
    "enabled": False,
    "strength": 0.6,
    "preset": "fast",
    "size": "960x540",
    "always_on": True,
    "step_down": False,
    "brightness": -0.25,
    "warmth": 0.5,
    "zoom": 2.0,
    "pan_x": -0.4,
    "pan_y": 0.1,
    "mains_hz": 60,
    "sensor": "colour",
    "layout": "0,45,135,90 BGGR",
    "mirror": False,
    "welcomed": True,
    "source": "/videos/Zoë 100% #1; take.pdrec",
    "output": "obs",
}


@pytest.fixture
def settings_path():
    return Path(shutil.copy(RELEASED_SETTINGS_PATH, settings.get_settings_path()))


def test_released_settings_file_loads_every_key_and_is_not_modified(settings_path, caplog):
    assert settings.load_settings() == Settings(**RELEASED_SETTINGS)
    assert settings_path.read_bytes() == RELEASED_SETTINGS_PATH.read_bytes()
    assert not caplog.records


def test_save_changes_only_one_line_of_released_settings_file(settings_path):
    settings.save_settings({"zoom": 1.5})
    expected = RELEASED_SETTINGS_PATH.read_text("utf-8").replace("zoom = 2.0", "zoom = 1.5")
    assert settings_path.read_text("utf-8") == expected


def test_new_settings_file_has_released_format():
    settings.save_settings(RELEASED_SETTINGS)
    assert settings.get_settings_path().read_text("utf-8") == RELEASED_SETTINGS_PATH.read_text(
        "utf-8"
    )


def test_status_json_keys_and_values(settings_path):
    status = Status(
        state=State.ATTENTION,
        source="Demo",
        polarization=True,
        preset=Preset.BEST,
        preset_note="preset note",
        prior_note="prior note",
        removing=False,
        strength=0.25,
        size="640x360",
        fps=29.5,
        delay_ms=11.5,
        frames=300,
        lost=7,
        device="PDPrior Cam",
        reading=None,
        faces=2,
        stubborn_glare=True,
        source_problem="source error",
        output_problem="output error",
        settings_problem="settings error",
        demo_standing_in=False,
        cameras=(CameraInfo("/dev/video0", "C920", False),),
        cost_ms={Preset.FAST: 7.5},
    )
    engine = SimpleNamespace(settings=settings.load_settings(), status=status)
    with control.SingleInstanceServer() as server:
        server.start_serving(engine, on_request=print)
        report = json.loads(CliRunner().invoke(main, ["status", "--json"]).output)
    assert report == RELEASED_SETTINGS | {
        "prior": "learned",
        "camera_enabled": True,
        "follow_face": False,
        "rotation": 0,
        "camera": "standby",
        "state": "attention",
        "source_in_use": "Demo",
        "polarization": True,
        "preset_in_use": "best",
        "preset_note": "preset note",
        "prior_note": "prior note",
        "removing": False,
        "strength_in_use": 0.25,
        "size_in_use": "640x360",
        "fps": 29.5,
        "delay_ms": 11.5,
        "frames": 300,
        "lost": 7,
        "device": "PDPrior Cam",
        "reading": None,
        "faces": 2,
        "stubborn_glare": True,
        "source_problem": "source error",
        "output_problem": "output error",
        "settings_problem": "settings error",
        "demo_standing_in": False,
        "cameras": [{"id": "/dev/video0", "name": "C920", "polarization": False}],
        "cost_ms": {"fast": 7.5},
    }
