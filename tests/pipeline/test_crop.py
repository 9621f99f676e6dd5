import numpy as np
import pytest

from capture.frame import Frame, Sensor
from pipeline.crop import extract_crop
from pipeline.develop.demosaic import demosaic_frame
from pipeline.develop.framing import get_full_roi
from pipeline.imaging import affine


def extract_centre(mosaic, scale):
    frame = Frame(np.uint16(65535 * mosaic), Sensor.MONO)
    image = demosaic_frame(frame, get_full_roi(frame))
    to_frame = affine.create_similarity(scale, 0.1, 30.3, 20.6)
    return extract_crop(frame, image, to_frame, (24, 16), is_antialiased=True)


@pytest.mark.parametrize("scale", [1.0, 2.2, 3.5])
def test_angles_are_registered_with_the_radiance(scale):
    rows, columns = np.mgrid[:256, :256]
    crop = extract_centre((rows + 2 * columns) / 1000, scale)
    assert np.abs(crop.angles - crop.radiance).max() < 3e-4  # a third of a sensor pixel


def test_a_close_face_averages_the_noise_of_its_angles():
    mosaic = np.random.default_rng(0).normal(0.5, 0.05, (256, 256))
    assert extract_centre(mosaic, 3).angles.std() < extract_centre(mosaic, 1).angles.std() / 2.5
