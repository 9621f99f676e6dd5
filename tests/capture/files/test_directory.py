"""Directory inputs: name patterns, frame order, angle sets and unrelated files."""

import numpy as np
import pytest

from capture.files.clip import InputOverrides
from capture.files.reader import open_clip
from capture.frame import Sensor
from tests.capture.files.samples import (
    load_image,
    process_without_removal,
    render_angle_images,
    render_frames,
    render_photo,
    run_command,
    run_failing_command,
    save_pixels,
)

NAME_PATTERNS = [
    "{angle}/{id}.png",
    "{id}_{angle:03}.png",
    "scene{id}_i{angle:03}.PNG",
    "gt_{angle}/{id}.png",
    "{angle}_{id}.tif",
    "name {id}-{angle}.bmp",
    "{id}/{angle}deg.png",
]
UNRELATED_FILES = [
    "AoLP/0.png",
    "DoLP/0.png",
    "S0/0.png",
    "Raw/0.png",
    "scene0_imean.png",
    "s0.png",
]
IDS = (0, 2, 45, 100)  # two of them look like angles


def save_sets(directory, naming, ids=IDS):
    for index, name in enumerate(ids):
        for angle, image in render_angle_images(index).items():
            save_pixels(directory / naming.format(id=name, angle=angle), image)


def read_pixels(path):
    return np.stack(
        [clip_frame.frame.pixels for clip_frame in open_clip(path, InputOverrides()).read_frames()]
    )


@pytest.mark.parametrize("naming", NAME_PATTERNS)
def test_angle_sets_are_found_for_each_name_pattern(tmp_path, naming):
    save_sets(tmp_path, naming)
    for name in UNRELATED_FILES:
        save_pixels(tmp_path / name, render_photo())
    assert (
        "4 frames: four colour angles, 320x180, 8-bit sRGB" in process_without_removal(tmp_path)[1]
    )
    expected = np.array([list(render_angle_images(index).values()) for index in range(4)])
    assert np.array_equal(read_pixels(tmp_path), expected)
    assert np.array_equal(read_pixels(tmp_path / naming.format(id=2, angle=45)), expected[1:2])


@pytest.mark.parametrize("naming", NAME_PATTERNS)
@pytest.mark.parametrize("missing_angles", [(90,), (0, 45, 135)])
def test_incomplete_angle_set_reports_missing_angles(tmp_path, naming, missing_angles):
    save_sets(tmp_path / "in", naming, ids=(1, 2))
    for angle in missing_angles:
        (tmp_path / "in" / naming.format(id=2, angle=angle)).unlink()
    line = run_failing_command("process", tmp_path / "in", tmp_path / "out")
    assert f"lacks the image at {' and '.join(map(str, missing_angles))} degrees" in line
    assert not (tmp_path / "out").exists()


def test_duplicate_or_mismatched_angle_image_is_rejected(tmp_path):
    save_sets(tmp_path, "{angle}.png", ids=[0])
    duplicate = save_pixels(tmp_path / "45.tif", render_photo())
    assert "both at 45 degrees" in run_failing_command("process", tmp_path, tmp_path / "out.png")
    duplicate.unlink()
    save_pixels(tmp_path / "45.png", render_photo()[:100])
    assert "45.png is 320x100" in run_failing_command("process", tmp_path, tmp_path / "out.png")


def test_ordinary_override_opens_one_image_of_a_set(tmp_path):
    save_sets(tmp_path, "a_{angle}.png", ids=[0])
    frames, _ = process_without_removal(tmp_path / "a_90.png", "--sensor", "ordinary")
    assert np.array_equal(frames[0], render_angle_images()[90])


def test_frames_numbered_past_135_are_not_an_angle_set(tmp_path):
    for index in range(140):
        save_pixels(tmp_path / f"{index:03}.png", render_frames()[0][:64, :64])
    assert open_clip(tmp_path, InputOverrides(Sensor.COLOUR)).description.startswith("140 frames")
    assert open_clip(tmp_path / "045.png", InputOverrides()).files == (tmp_path / "045.png",)


@pytest.mark.parametrize("suffix", [".PNG", ".npy"])
def test_frames_sort_naturally_and_unrelated_files_are_skipped(tmp_path, suffix):
    directory = tmp_path / "frames"
    for index, mosaic in zip((1, 2, 10, 11), render_frames(), strict=True):
        save_pixels(directory / f"f{index}{suffix}", mosaic)
    for name in ("notes.txt", "clip.mp4", "Thumbs.db", ".DS_Store", f"._f1{suffix}"):
        (directory / name).write_text("stray")
    save_pixels(directory / "preview.jpg", render_photo())
    save_pixels(directory / "old" / "f3.png", render_photo())
    frames, output = process_without_removal(directory)
    assert "Left out: clip.mp4, notes.txt, old/, preview.jpg, Thumbs.db." in output
    assert np.array_equal(
        frames, process_without_removal(save_pixels(tmp_path / "stack.npy", render_frames()))[0]
    )


def test_frame_with_different_size_is_reported(tmp_path):
    for index in range(9):
        save_pixels(
            tmp_path / "in" / f"{index}.png", render_frames()[0][: 100 if index == 6 else None]
        )
    assert "6.png is 640x100" in run_failing_command("process", tmp_path / "in", tmp_path / "out")


@pytest.mark.parametrize("names", [("IMG_1", "IMG_2", "IMG_3"), ("ann", "bea", "cy")])
def test_unrelated_photos_are_processed_independently(tmp_path, names):
    photos = render_frames()[0], render_frames(scene="rolled")[0][:, ::-1] // 2, render_photo()
    for name, pixels in zip(names, photos, strict=True):
        save_pixels(tmp_path / "in" / f"{name}.png", pixels)
    output = run_command("process", tmp_path / "in", tmp_path / "out")
    assert "3 unrelated photos" in output
    assert f"{names[2]}: ordinary picture" in output
    for name in names:
        run_command("process", tmp_path / "in" / f"{name}.png", tmp_path / "alone.png")
        together = load_image(tmp_path / "out" / f"{name}.png")
        assert np.array_equal(together, load_image(tmp_path / "alone.png"))


def test_sequence_and_photos_options_override_detection(tmp_path):
    for index, mosaic in enumerate(render_frames()):
        save_pixels(tmp_path / "numbered" / f"{index}.png", mosaic)
        save_pixels(tmp_path / "lettered" / f"{'abcd'[index]}.png", mosaic)
    assert "4 unrelated photos" in process_without_removal(tmp_path / "numbered", "--photos")[1]
    assert "4 frames" in process_without_removal(tmp_path / "lettered", "--sequence")[1]


def test_scene_cut_within_sequence_is_flagged(tmp_path):
    for index, pixels in enumerate([*[render_photo()] * 4, *[render_photo()[::-1]] * 2]):
        save_pixels(tmp_path / f"{index}.png", pixels)
    assert [
        clip_frame.is_scene_cut
        for clip_frame in open_clip(tmp_path, InputOverrides()).read_frames()
    ] == [
        0,
        0,
        0,
        0,
        1,
        0,
    ]


def test_real_angle_sets_are_detected(shared_data):
    assert (
        "four colour angles, 490x408, 16-bit linear"
        in process_without_removal(shared_data / "sony-face")[1]
    )
    assert (
        "four colour angles, 256x256, 8-bit sRGB"
        in process_without_removal(shared_data / "paper-reference")[1]
    )


@pytest.mark.parametrize(
    "names",
    [
        ("IMG_3100.JPG", "IMG_3101.JPG", "IMG_3102.JPG"),
        ("IMG_0045.png", "IMG_0090.png"),
        ("dsc_0045.jpg", "dsc_0090.jpg", "dsc_0135.jpg"),
        ("PXL_20260101_120000123.jpg", "PXL_20260101_120000456.jpg"),
    ],
)
def test_camera_roll_names_are_photos(tmp_path, names):
    paths = tuple(save_pixels(tmp_path / name, render_photo()) for name in names)
    clip = open_clip(tmp_path, InputOverrides())
    assert "unrelated photos" in clip.description
    assert clip.files == paths
    assert open_clip(paths[0], InputOverrides()).files == paths[:1]
    assert "frames" in open_clip(tmp_path, InputOverrides(sequence=True)).description


@pytest.mark.parametrize("naming", ["IMG_{angle:04}.png", "{angle}/IMG_3100.png"])
def test_complete_angle_set_with_camera_roll_names_is_a_set(tmp_path, naming):
    save_sets(tmp_path, naming, ids=[0])
    assert "four colour angles" in open_clip(tmp_path, InputOverrides()).description


def test_unused_file_in_angle_directory_is_named(tmp_path):
    save_sets(tmp_path, "{angle}/{id}.png", ids=[1])
    (tmp_path / "45" / "notes.txt").touch()
    assert open_clip(tmp_path, InputOverrides()).notes == ("Left out: 45/notes.txt.",)


@pytest.mark.parametrize("damaged_index", range(3))
@pytest.mark.parametrize("naming", ["IMG_310{}.jpg", "photo{}.png"])
def test_damaged_photo_is_skipped_with_exit_status_1(tmp_path, naming, damaged_index):
    photos = render_photo(), render_photo()[::-1], render_photo()[:100]
    names = [naming.format(index) for index in range(3)]
    for name, pixels in zip(names, photos, strict=True):
        save_pixels(tmp_path / "in" / name, pixels)
    damaged_path = tmp_path / "in" / names.pop(damaged_index)
    damaged_path.write_bytes(damaged_path.read_bytes()[:50])
    line = run_failing_command("process", tmp_path / "in", tmp_path / "out", "--strength", 0)
    assert f"Skipped 1 of 3 photos. {damaged_path}" in line
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == names


def test_directory_of_damaged_photos_writes_nothing(tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).touch()
    assert "None of the 2 photos" in run_failing_command("process", tmp_path, tmp_path / "o.npy")
    assert not (tmp_path / "o.npy").exists()


@pytest.mark.parametrize(
    ("naming", "expected_name"),
    [("face_{angle:03}.tif", "face.png"), ("{angle}/a.png", "a.png"), ("{angle}deg.png", "in.png")],
)
def test_angle_set_output_is_named_without_the_angle(tmp_path, naming, expected_name):
    save_sets(tmp_path / "in", naming, ids=[0])
    run_command("process", tmp_path / "in", tmp_path / "out", "--plain", "--strength", 0)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [expected_name]


@pytest.mark.parametrize(
    "naming", ["20260101_12000{}.jpg", "WIN_20260101_12_00_0{}_Pro.jpg", "2026-01-01 9.00.0{}.JPG"]
)
def test_similar_jpegs_named_by_capture_time_are_photos(tmp_path, naming):
    for index in range(3):
        save_pixels(tmp_path / naming.format(index), render_photo())
    assert "3 unrelated photos" in open_clip(tmp_path, InputOverrides()).description
