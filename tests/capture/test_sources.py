import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.frame import ANGLES_DEG, InputError, Layout, Sensor
from capture.sources import SourceSpec, open_source, parse_layout


@pytest.fixture(autouse=True)
def no_cameras(monkeypatch):
    monkeypatch.delattr("capture.cameras.selection.open_camera")


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("90,45,135,0 RGGB", Layout()),
        ("bggr", Layout(colours="BGGR")),
        (" 0, 45, 135, 90 ", Layout((0, 45, 135, 90))),
    ],
)
def test_parse_layout_accepts_valid_text(text, layout):
    assert parse_layout(text) == layout


@given(st.permutations(ANGLES_DEG), st.sampled_from(["RGGB", "BGGR", "GRBG", "GBRG"]))
def test_parse_layout_accepts_every_permutation(angles, colours):
    text = f"{','.join(map(str, angles))} {colours}"
    assert parse_layout(text) == Layout(tuple(angles), colours)


@pytest.mark.parametrize("text", ["", "0,45,90", "0,0,45,90", "0,45,90,135 RGB", "RGGB RGGB"])
def test_invalid_layout_error_includes_example(text):
    with pytest.raises(InputError, match="90,45,135,0 RGGB"):
        parse_layout(text)


def test_the_demo_opens_by_name():
    with closing(open_source(SourceSpec("demo"))) as source:
        assert source.read().sensor is Sensor.COLOUR


def test_file_source_uses_sensor_and_layout_overrides(tmp_path):
    np.save(tmp_path / "frames.npy", np.zeros((2, 64, 64), np.uint8))
    layout = Layout((0, 45, 135, 90))
    spec = SourceSpec(str(tmp_path / "frames.npy"), Sensor.MONO, layout=layout)
    with closing(open_source(spec)) as source:
        frame = source.read()
    assert (frame.sensor, frame.layout) == (Sensor.MONO, layout)


@pytest.mark.parametrize("name", ["gone.npy", "gone/"])
def test_missing_file_does_not_trigger_camera_discovery(name):
    with pytest.raises(InputError, match="gone"):
        open_source(SourceSpec(name))


def test_import_loads_no_driver():
    code = "import sys, capture.sources; print({'cv2', 'genicam', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
