import time

import numpy as np
import pytest

from capture.files.source import FileSource
from capture.frame import Sensor, SourceError
from tests.capture.files.samples import render_frames, save_pixels


def test_file_source_loops_in_order_at_file_frame_rate(tmp_path):
    source = FileSource(save_pixels(tmp_path / "take.npy", render_frames()))
    start_s = time.monotonic()
    frames = [source.read() for _ in range(9)]
    assert np.array_equal([frame.pixels for frame in frames], render_frames()[np.arange(9) % 4])
    assert frames[-1].time_s - start_s > 7.5 / 30
    assert (source.name, frames[0].sensor) == ("take.npy", Sensor.COLOUR)


def test_still_image_repeats_with_sensor_override(tmp_path):
    source = FileSource(save_pixels(tmp_path / "still.png", render_frames()[0]), sensor=Sensor.MONO)
    assert [source.read().sensor for _ in range(2)] == [Sensor.MONO] * 2


def test_missing_or_deleted_file_raises_source_error(tmp_path):
    with pytest.raises(SourceError, match="no file or folder"):
        FileSource(tmp_path / "missing.npy")
    paths = [
        save_pixels(tmp_path / f"{index}.png", mosaic)
        for index, mosaic in enumerate(render_frames())
    ]
    source = FileSource(tmp_path)
    source.read()
    paths[1].unlink()
    with pytest.raises(SourceError, match=r"1\.png"):
        source.read()
