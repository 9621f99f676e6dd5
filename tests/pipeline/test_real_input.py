"""Real frames and faces, which are kept beside the checkout."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.quality import PLAIN
from capture.frame import Encoding, Frame, Sensor
from pipeline.develop.demosaic import demosaic_frame
from pipeline.develop.framing import get_full_roi
from pipeline.face.networks import FaceNetworks
from pipeline.face.tracker import FaceTracker
from pipeline.options import Options, Preset
from pipeline.pipeline import Pipeline

BOTH = replace(PLAIN, before=True)


@pytest.fixture
def sony_face(shared_data):
    paths = sorted(shared_data.glob("sony-face/*.png"))
    return Frame(np.array([cv2.imread(str(p), -1)[..., ::-1] for p in paths]), Sensor.COLOUR)


def test_a_real_face_is_found_and_has_natural_colour(sony_face):
    result = Pipeline().process(sony_face, Options(size_wh=None))
    (face,), (rows, columns, _) = result.faces, result.image.shape
    cheeks = result.image[int(rows * (face.top + 2 * face.bottom) / 3)]
    red, green, blue = cheeks[int(columns * face.left) + 8 : int(columns * face.right) - 8].mean(0)
    assert red > green + 8 > blue + 12
    assert np.ptp(result.image[20:80, 30:130].mean((0, 1))) < 8  # a white wall


@pytest.mark.parametrize("preset", [Preset.BALANCED, Preset.BEST])
@pytest.mark.parametrize("options", [BOTH, Options(before=True)], ids=["plain", "developed"])
def test_real_skin_polarization_is_not_taken_for_glare(sony_face, preset, options):
    result = Pipeline().process(sony_face, replace(options, preset=preset))
    assert np.count_nonzero(cv2.absdiff(result.image, result.before).max(2) > 6) <= 20


def test_real_polarizers_read_their_angles(shared_data):
    mosaic = cv2.imread(str(shared_data / "mono-mosaics/polarizer_IMX250MZR.png"), -1)
    layers = Pipeline().process(Frame(mosaic, Sensor.MONO), replace(PLAIN, layers=True)).layers
    discs = cv2.erode(np.uint8(cv2.blur(layers["dolp"][..., 0], (15, 15)) > 70), np.ones((25, 25)))
    _, labels, stats, centres = cv2.connectedComponentsWithStats(discs)
    largest = sorted(np.argsort(stats[1:, 4])[-4:] + 1, key=lambda label: centres[label, 0])
    aolp_deg = cv2.cvtColor(layers["aolp"], cv2.COLOR_RGB2HSV)[..., 0]
    read_deg = [np.median(aolp_deg[labels == label]) for label in largest]
    assert read_deg == pytest.approx([83, 44, 175, 136], abs=2)


def test_landmarks_agree_with_mediapipes_own(shared_data):
    for name, points in json.loads((shared_data / "face-mesh-landmarks.json").read_text()).items():
        pixels = cv2.imread(str(shared_data.parent / name), cv2.IMREAD_COLOR_RGB)
        frame = Frame(pixels, Sensor.ORDINARY, Encoding.SRGB)
        (face,) = FaceTracker(FaceNetworks()).track_faces(
            demosaic_frame(frame, get_full_roi(frame))
        )
        errors = face.landmarks[list(map(int, points)), :2] - list(points.values())
        eyes_px = np.linalg.norm(np.subtract(points["33"], points["263"]))
        assert np.linalg.norm(errors, axis=1).mean() < 0.02 * eyes_px, name


def test_real_glasses_without_glare_are_not_harmed(portraits):
    for name, frame in portraits.items():
        result = Pipeline().process(frame, PLAIN)
        assert len(result.faces) == 1
        assert cv2.PSNR(result.image, frame.pixels) > 48, name


def test_real_green_glare_weakens(shared_data):
    video, pipeline = (
        cv2.VideoCapture(str(shared_data / "real-glasses/green-glare.mp4")),
        Pipeline(),
    )
    for _ in range(40):
        frame = Frame(video.read()[1][..., ::-1].copy(), Sensor.ORDINARY, Encoding.SRGB)
        result = pipeline.process(frame, BOTH)
        glare, iris, rest = np.s_[225:250, 148:175], np.s_[211:222, 180:192], np.s_[290:]
        before, after = (p[glare].mean((0, 1)) for p in (result.before, result.image))
        assert after[1] - after[0] < before[1] - before[0] - 10
        assert result.image[iris].mean() > result.before[iris].mean() - 12
        assert np.array_equal(result.image[rest], result.before[rest])


def test_strong_real_violet_glare_weakens(shared_data):
    """The glare is strongest in the last second. Where it is faint, it often stays."""
    video, pipeline = cv2.VideoCapture(str(shared_data / "real-glare/violet-glare.mp4")), Pipeline()
    video.set(cv2.CAP_PROP_POS_FRAMES, 115)
    for _ in range(30):
        frame = Frame(video.read()[1][..., ::-1].copy(), Sensor.ORDINARY, Encoding.SRGB)
        result = pipeline.process(frame, BOTH)
    before, after = (
        image[..., 2].astype(int) - image[..., 1] for image in (result.before, result.image)
    )
    is_violet = (before > 15) & (result.before != result.image).any(2)
    assert np.count_nonzero(is_violet) > 500
    assert after[is_violet].mean() < before[is_violet].mean() / 2
