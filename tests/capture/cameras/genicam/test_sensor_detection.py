import pytest

from capture.cameras.genicam.formats import detect_sensor, list_raw_formats
from capture.frame import Sensor
from tests.capture.cameras.genicam.fake_device import FakeGenICamDevice

COLOUR, MONO, ORDINARY = Sensor.COLOUR, Sensor.MONO, Sensor.ORDINARY


@pytest.mark.parametrize(
    ("model", "available", "expected_format", "sensor"),
    [
        ("PHX050S-P", "Mono8 PolarizeMono8", "PolarizeMono8", MONO),
        ("PHX050S1-Q", "Mono8 BayerRG8 RGB8", "BayerRG8", COLOUR),
        ("TRI050S-P", "Mono8", "Mono8", MONO),
        ("TRI050S-C", "BayerRG8", "BayerRG8", ORDINARY),
        ("Blackfly S BFS-U3-51S5P-C", "Mono8 Polarized8", "Polarized8", MONO),
        ("Blackfly S BFS-PGE-51S5PC", "Polarized8 BayerRG8", "BayerRG8", COLOUR),
        ("Blackfly S BFS-U3-51S5PC", "BayerRG8 BayerRGPolarized8", "BayerRGPolarized8", COLOUR),
        ("Blackfly S BFS-PGE-51S5C-C", "BayerRG8", "BayerRG8", ORDINARY),
        ("DYK 33UX250", "PolarizedBayerBG8", "PolarizedBayerBG8", COLOUR),
        ("DZK 33GX250", "Mono8", "Mono8", MONO),
        ("DFK 33UX250", "BayerRG8", "BayerRG8", ORDINARY),
        ("acA2440-75ucPOL", "Mono8 BayerRG8 RGB8", "BayerRG8", COLOUR),
        ("acA2440-75um", "Mono8", "Mono8", ORDINARY),
        ("VCXU-50MP", "Mono8", "Mono8", MONO),
        ("VCXU-50M", "Mono8", "Mono8", ORDINARY),
        ("MER2-503-36U3M POL", "Mono8", "Mono8", MONO),
        ("Mako G-508B POL", "Mono8", "Mono8", MONO),
        ("Next year's", "Mono8 Polarized8", "Polarized8", MONO),
    ],
)
def test_sensor_is_detected_from_model_and_pixel_formats(model, available, expected_format, sensor):
    (pixel_format,) = list_raw_formats(FakeGenICamDevice(formats=available.split()))
    assert (pixel_format.name, detect_sensor(model, pixel_format)) == (expected_format, sensor)
