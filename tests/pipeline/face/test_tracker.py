import numpy as np
import pytest

from capture.frame import Sensor
from pipeline.face.networks import FaceNetworks
from pipeline.face.tracker import FaceTracker
from pipeline.imaging.image import DemosaicedImage, Roi
from tests.capture.files.samples import load_image, render_frames


def find_landmarks(pixels):
    image = DemosaicedImage(np.ascontiguousarray(pixels), Roi(0, 0, *pixels.shape[1::-1]))
    (face,) = FaceTracker(FaceNetworks()).track_faces(image)
    return face.landmarks[:, :2], face.roi.side


def assert_inverted_landmarks_match(pixels):
    expected, side = find_landmarks(pixels)
    actual = np.subtract(pixels.shape[1::-1], 1) - find_landmarks(pixels[::-1, ::-1])[0]
    assert np.abs(actual - expected).mean() < 0.02 * side


def test_upside_down_face_gets_same_landmarks():
    assert_inverted_landmarks_match(render_frames(Sensor.ORDINARY, count=1, size_wh=(640, 360))[0])


@pytest.mark.parametrize("index", [1, 2, 3, 4, 6])
def test_upside_down_real_face_gets_same_landmarks(shared_data, index):
    assert_inverted_landmarks_match(load_image(shared_data / f"real-glasses/portrait-{index}.jpg"))
