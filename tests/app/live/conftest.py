import cv2
import numpy as np
import pytest

from tests.support.fake_virtual_camera import FakeVirtualCamera


@pytest.fixture
def virtual_camera(tmp_path):
    return FakeVirtualCamera(tmp_path)


@pytest.fixture
def write_photo(tmp_path):
    """Writes a 160x90 photo of one colour, which as a source acts as an ordinary camera."""

    def write_photo(name, rgb):
        path = tmp_path / f"{name}.png"
        cv2.imwrite(str(path), np.full((90, 160, 3), rgb[::-1], np.uint8))
        return str(path)

    return write_photo
