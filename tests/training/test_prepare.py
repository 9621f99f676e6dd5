import json

import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from pipeline.imaging import affine
from training import prepare
from training.dataset import FACE_SIZE_WH, load_faces

EXIF_ORIENTATION_TAG, ROTATE_CLOCKWISE = 0x0112, 6


@pytest.fixture
def portraits(tmp_path):
    (tmp_path / "portraits" / "glasses").mkdir(parents=True)
    return tmp_path / "portraits"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def run_prepare(portraits, data):
    return CliRunner().invoke(prepare.main, [str(portraits), str(data)])


def save_image(path, rgb, **options):
    PIL.Image.fromarray(rgb).save(path, **options)


def test_crops_and_labels_load_as_faces(data_directory):
    faces = load_faces(data_directory)
    assert {face.name: face.has_glasses for face in faces} == {
        "fitted": True,
        "plain": False,
        "held_out_1": False,
    }
    for face in faces:
        assert face.image.shape == (*FACE_SIZE_WH[::-1], 3)
        red, _, blue = face.image[120:, 100:200].mean((0, 1))
        assert red > blue + 30
        eyes_mm = np.array(face.eyes_mm)
        assert eyes_mm[:, :2] == pytest.approx(np.array([[-31.5, 0], [31.5, 0]]), abs=2)
        assert eyes_mm[:, 2:] == pytest.approx(np.array([[13, 4], [13, 4]]), abs=2.5)


def test_crop_is_invariant_to_exif_orientation_scale_and_roll(portraits, data, portrait_rgb):
    image, exif = PIL.Image.fromarray(portrait_rgb), PIL.Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = ROTATE_CLOCKWISE
    image.save(portraits / "a_original.png")
    image.rotate(90, expand=True).save(portraits / "exif.jpg", exif=exif, quality=95)
    image.resize((3 * image.width, 3 * image.height)).save(portraits / "large.jpg", quality=95)
    image.rotate(15, PIL.Image.Resampling.BICUBIC).save(portraits / "rolled.png")

    assert run_prepare(portraits, data).exit_code == 0

    expected, *variants = load_faces(data)
    assert len(variants) == 3
    for face in variants:
        assert np.corrcoef(face.image.ravel(), expected.image.ravel())[0, 1] > 0.9, face.name


def test_downscaling_does_not_alias():
    stripes = np.zeros((900, 1500, 3), np.uint8)
    stripes[:, ::2] = 255
    face = prepare.extract_face(stripes, affine.create_similarity(7, 0, 750, 400))
    assert face.mean() == pytest.approx(127.5, abs=2)
    assert face.std() < 10


@pytest.mark.parametrize("px_per_mm", [1.2, 3.3, 7.0])
def test_crop_maps_head_coordinates_within_a_fraction_of_a_pixel(px_per_mm):
    to_image, point_mm = affine.create_similarity(px_per_mm, 0.2, 700, 450), np.array([31.5, 4])
    x, y = affine.transform_points(to_image, point_mm)
    rows, columns = np.indices((1001, 1403))
    spot = np.exp(-((np.hypot(columns - x, rows - y) / (3 * px_per_mm)) ** 2)).astype(np.float32)
    face = prepare.extract_face(spot, to_image)
    centroid_mm = [
        np.average(axis, weights=face) for axis in prepare.FACE_GRID.compute_coordinates_mm()
    ]
    assert centroid_mm == pytest.approx(point_mm, abs=0.06)


def test_each_skipped_file_is_named_with_its_reason(portraits, data, portrait_rgb):
    save_image(portraits / "face.png", portrait_rgb)
    save_image(portraits / "glasses" / "Face.jpg", portrait_rgb)
    save_image(portraits / "blank.png", np.zeros_like(portrait_rgb))
    save_image(portraits / "pair.png", np.hstack([portrait_rgb[:400, 60:460]] * 2))
    save_image(portraits / "small.png", portrait_rgb[::2, ::2])
    save_image(portraits / "tight.png", portrait_rgb[:400, 185:])
    (portraits / "notes.txt").write_text("not an image")

    result = run_prepare(portraits, data)

    assert result.exit_code == 0
    assert [face.name for face in load_faces(data)] == ["face"]
    assert [path.name for path in (data / "faces").iterdir()] == ["face.jpg"]
    for name, reason in {
        "Face.jpg": "already has a face",
        "blank.png": "0 faces",
        "pair.png": "2 faces",
        "small.png": "px apart",
        "tight.png": "beyond the image",
        "notes.txt": "not an image",
    }.items():
        (line,) = (line for line in result.stderr.splitlines() if f"{name}: " in line)
        assert reason in line


def test_existing_labels_and_crops_are_preserved(portraits, data, portrait_rgb):
    existing = {"old": {"eyes_mm": [], "has_glasses": True, "note": "corrected"}, "other": {}}
    (data / "faces").mkdir(parents=True)
    (data / "faces.json").write_text(json.dumps(existing))
    (data / "faces" / "old.jpg").write_bytes(b"existing crop")
    save_image(portraits / "old.png", portrait_rgb)
    save_image(portraits / "new.png", portrait_rgb)

    assert run_prepare(portraits, data).exit_code == 0

    labels = json.loads((data / "faces.json").read_text())
    assert labels.pop("new")["has_glasses"] is False
    assert labels == existing
    assert (data / "faces" / "old.jpg").read_bytes() == b"existing crop"


def test_write_error_keeps_the_faces_prepared_before_it(portraits, data, portrait_rgb):
    save_image(portraits / "a.png", portrait_rgb)
    save_image(portraits / "b.png", portrait_rgb)
    (data / "faces" / "b.jpg").mkdir(parents=True)
    result = run_prepare(portraits, data)
    assert result.exit_code == 1
    assert "b.jpg" in result.stderr
    assert [face.name for face in load_faces(data)] == ["a"]


@pytest.mark.parametrize("content", ['{"truncated": ', "[]"])
def test_unreadable_labels_are_reported_and_not_overwritten(portraits, data, portrait_rgb, content):
    save_image(portraits / "face.png", portrait_rgb)
    data.mkdir()
    (data / "faces.json").write_text(content)
    result = run_prepare(portraits, data)
    assert result.exit_code == 1
    assert "faces.json cannot be read" in result.stderr
    assert (data / "faces.json").read_text() == content


def test_directory_without_portraits_is_an_error(portraits, data):
    result = run_prepare(portraits, data)
    assert result.exit_code == 1
    assert "no usable portrait" in result.stderr


def test_data_directory_inside_portrait_directory_is_rejected(portraits):
    result = run_prepare(portraits, portraits / "data")
    assert result.exit_code == 2
    assert not (portraits / "data").exists()
