import numpy as np
import pytest

from benchmarks.baselines import demosaic_frame
from capture.frame import Sensor
from capture.simulator import demo
from capture.simulator.figure import WearerRenderer
from capture.simulator.film import film
from capture.simulator.layers import GLARE_FREE, SampleGrid
from capture.sources import SourceSpec, open_source
from pipeline.options import Options
from pipeline.pipeline import Pipeline


class FakeClock:
    def __init__(self):
        self.now_s = 100.0

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        assert seconds >= 0
        self.now_s += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(demo, "time", FakeClock())
    return demo.time


def test_demo_matches_full_scene_render(clock):
    source = demo.DemoSource()
    for shot in film(demo.SCENE, 3, demo.CAMERA):
        frame = source.read()
        assert frame.sensor is Sensor.COLOUR
        assert (
            abs(demosaic_frame(frame) - demosaic_frame(shot.frame)).max() < 0.08
        )  # only noise differs


@pytest.mark.parametrize("sensor, shape", [("mono", (1376, 2448)), ("ordinary", (688, 1224, 3))])
def test_demo_simulates_requested_sensor(clock, sensor, shape):
    frame = open_source(SourceSpec("demo", Sensor(sensor))).read()
    assert (frame.sensor, frame.pixels.shape) == (sensor, shape)
    assert Pipeline().process(frame, Options()).glare_face_count == 1


def test_demo_frames_are_deterministic_and_change_over_time(clock):
    one, other = demo.DemoSource(), demo.DemoSource()
    first = one.read().pixels.copy()
    assert np.array_equal(first, other.read().pixels)
    assert np.array_equal(one.read().pixels, second := other.read().pixels)
    assert not np.array_equal(first, second)


def test_demo_runs_at_30_fps_without_burst_after_pause(clock):
    source = demo.DemoSource()
    times_s = [source.read().time_s for _ in range(3)]
    clock.sleep(5)
    times_s += [source.read().time_s for _ in range(2)]
    assert np.diff(times_s) == pytest.approx([1 / 30, 1 / 30, 5, 1 / 30])


def test_head_stays_inside_rendered_roi():
    renderer = WearerRenderer(demo.SCENE.wearers[0], demo.SCENE, demo.CAMERA)
    roi = SampleGrid(GLARE_FREE, 0, demo.HEAD_SIZE_WH, demo.HEAD_CORNER_XY)
    for time_s in np.arange(0, 12, 0.2):  # the motion's period is 12 s
        composite = roi.sample_layers([renderer.render_head(time_s)], background=-1.0)
        assert (composite[[0, -1]] == -1).all() and (composite[:, [0, -1]] == -1).all()
