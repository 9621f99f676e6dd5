import cv2
import numpy as np
import pytest

import pdprior
from capture.frame import ANGLES_DEG


def test_colour_mosaic_is_demosaicked_per_angle(tmp_path, screen_frame, angles):
    cv2.imwrite(tmp_path / "mosaic.png", screen_frame.frame.pixels)
    (frame,) = pdprior.read_frames(str(tmp_path / "mosaic.png"))
    assert (frame.has_angles, frame.encoding, frame.pixels.dtype) == (True, "linear", np.float32)
    assert np.allclose(frame.pixels, angles, atol=1 / 255)


def test_keywords_describe_raw_mono_frames(tmp_path):
    np.tile(np.array([[401, 803], [1205, 1607]], "<u2"), (2, 8, 12)).tofile(tmp_path / "take.raw")
    frames = list(
        pdprior.read_frames(
            tmp_path / "take.raw",
            sensor="mono",
            layout="0,45,90,135",
            bits=12,
            raw_size_wh=(24, 16),
            fps=10,
        )
    )
    assert [frame.time_s for frame in frames] == [0, 0.1]
    assert frames[1].pixels.shape == (4, 8, 12)
    assert 4095 * frames[1].pixels[:, 3, 3] == pytest.approx([401, 803, 1205, 1607], abs=0.5)


def test_angle_set_keeps_its_values(tmp_path, angles):
    levels = np.rint(65535 * angles[:, 140:200, 250:330]).astype(np.uint16)
    for angle_deg, image in zip(ANGLES_DEG, levels, strict=True):
        cv2.imwrite(tmp_path / f"face_{angle_deg:03d}.png", image[..., ::-1])
    (frame,) = pdprior.read_frames(tmp_path / "face_000.png")
    assert np.array_equal(np.rint(65535 * frame.pixels), levels)


def test_directory_of_photos_gives_named_rgb_frames(tmp_path, photo):
    images = {"desk": photo[:100], "portrait": photo[100:300]}
    for name, image in images.items():
        cv2.imwrite(tmp_path / f"{name}.png", image[..., ::-1])
    frames = list(pdprior.read_frames(tmp_path))
    assert [frame.name for frame in frames] == list(images)
    assert frames[1].is_scene_cut
    for frame in frames:
        assert (frame.has_angles, frame.encoding) == (False, "srgb")
        assert np.array_equal(frame.pixels, images[frame.name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "missing.png"),
        ({"sensor": "rgb"}, "sensor is 'rgb'"),
        ({"bits": 40}, "bits is 40"),
        ({"raw_size_wh": (0, 8)}, "raw_size_wh"),
        ({"quadrants_deg": (0, 0, 0, 0)}, "permutation"),
        ({"fps": 0}, "fps is 0"),
    ],
)
def test_invalid_input_raises_before_iteration(tmp_path, options, message):
    with pytest.raises(pdprior.InputError, match=message):
        pdprior.read_frames(tmp_path / "missing.png", **options)
