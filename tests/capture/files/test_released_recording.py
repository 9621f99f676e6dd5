"""Compatibility with version 1 recordings.

`data/version_1.pdrec` holds a 48x32 crop of three demo frames, as `pdprior-cam record` of release
0553ca8 wrote it. Never regenerate it: every later release must open these bytes.
"""

import hashlib
from pathlib import Path

import numpy as np

from app.export.recorder import open_recorder
from capture.files.clip import InputOverrides
from capture.files.reader import open_clip
from capture.frame import Encoding, Layout, Sensor

RECORDING_PATH = Path(__file__).with_name("data") / "version_1.pdrec"
FILE_SHA256 = "21e7b182dd24b9cf8e34872809746286263e6de5b40005d6cab7a5575f8a86e9"
PIXELS_SHA256 = "e75c2c42b42a4c2e39d6133c2cae75918661795aa86bebdf9c688f8730db6f03"


def test_released_recording_opens_with_all_frames_and_metadata():
    assert hashlib.sha256(RECORDING_PATH.read_bytes()).hexdigest() == FILE_SHA256
    clip = open_clip(RECORDING_PATH, InputOverrides())
    assert clip.description == "a recording of 3 frames: colour mosaic, 48x32, 16-bit linear"
    assert clip.notes == ()

    frames = [clip_frame.frame for clip_frame in clip.read_frames()]
    pixels = np.stack([frame.pixels for frame in frames])
    assert (pixels.shape, pixels.dtype) == ((3, 32, 48), np.uint16)
    assert hashlib.sha256(pixels.tobytes()).hexdigest() == PIXELS_SHA256
    assert [frame.time_s for frame in frames] == [0.0, 0.03334862300016539, 0.06666689000007864]
    assert {(frame.sensor, frame.encoding, frame.layout) for frame in frames} == {
        (Sensor.COLOUR, Encoding.LINEAR, Layout((90, 45, 135, 0), "RGGB"))
    }


def test_recorder_writes_the_same_bytes_as_the_release(tmp_path):
    with open_recorder(path := tmp_path / "copy.pdrec", []) as recorder:
        for clip_frame in open_clip(RECORDING_PATH, InputOverrides()).read_frames():
            recorder.add_frame(clip_frame.frame, "eye.npy")
    assert path.read_bytes() == RECORDING_PATH.read_bytes()
