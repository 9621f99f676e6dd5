"""Adds the portraits in PORTRAIT_DIRECTORY to the training data in DATA_DIRECTORY.

Each portrait NAME.* becomes an aligned crop, faces/NAME.jpg, and a label in faces.json. Put
portraits of people who wear glasses in a subdirectory named glasses. Existing labels and their
crops are preserved: to prepare a portrait again, delete its label.
"""

import json
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from pipeline.face.alignment import EYE_CORNERS, EYE_DISTANCE_MM, Grid, compute_head_axes
from pipeline.face.masks import EYES
from pipeline.face.networks import FaceNetworks
from pipeline.face.tracker import FaceTracker
from pipeline.imaging import affine
from pipeline.imaging.affine import Matrix, Points
from pipeline.imaging.image import DemosaicedImage, Roi
from pipeline.pdprior.learned_prior_grid import PRIOR_MM_PER_PX, PRIOR_SIZE_WH, PRIOR_TOP_MM
from training.dataset import FACE_MM_PER_PX, FACE_SIZE_WH, FACE_TOP_MM, read_rgb

FACE_GRID = Grid(FACE_SIZE_WH, FACE_MM_PER_PX, FACE_TOP_MM)
PRIOR_GRID = Grid(PRIOR_SIZE_WH, PRIOR_MM_PER_PX, PRIOR_TOP_MM)
GLASSES_DIRECTORY_NAME = "glasses"
MAX_TRACKING_SIDE_PX = 1280  # the tracker samples bilinearly, so a larger image would alias
MIN_EYE_DISTANCE_PX = 60  # the crop has 105, so a smaller face would be a blurred target
JPEG_QUALITY = 95


def downscale_image(image: np.ndarray, scale: float) -> tuple[np.ndarray, Matrix]:
    """Return `image` area-averaged by `scale` (at most 1), and the map from it to `image`."""
    size_wh = np.array(image.shape[1::-1])
    reduced_wh = np.ceil(size_wh * min(scale, 1)).astype(int)
    x, y = size_wh / reduced_wh
    to_image = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return cv2.resize(image, reduced_wh.tolist(), interpolation=cv2.INTER_AREA), to_image


def locate_face(image: np.ndarray, networks: FaceNetworks) -> tuple[Matrix, Points]:
    """Return the map from head coordinates to `image`, and the (468, 2) landmarks in mm."""
    reduced, to_image = downscale_image(image, MAX_TRACKING_SIDE_PX / max(image.shape[:2]))
    roi = Roi(0, 0, reduced.shape[1], reduced.shape[0])
    faces = FaceTracker(networks).track_faces(DemosaicedImage(reduced, roi))
    if len(faces) != 1:
        raise ValueError(f"{len(faces)} faces were found, and a portrait must have exactly 1.")
    landmarks = faces[0].landmarks
    to_reduced = compute_head_axes(landmarks)
    landmarks_mm = affine.transform_points(affine.invert_matrix(to_reduced), landmarks[:, :2])
    return to_image @ to_reduced, landmarks_mm


def check_framing(image: np.ndarray, to_image: Matrix) -> None:
    """Raise `ValueError` if the face is too small, or if the prior's crop is not inside `image`."""
    eye_distance_px = EYE_DISTANCE_MM * affine.get_scale(to_image)
    if eye_distance_px < MIN_EYE_DISTANCE_PX:
        raise ValueError(
            f"The eyes are {eye_distance_px:.0f} px apart; the minimum is {MIN_EYE_DISTANCE_PX}."
        )
    points_xy = affine.transform_points(to_image, np.dstack(PRIOR_GRID.compute_coordinates_mm()))
    if (points_xy < 0).any() or (points_xy >= image.shape[1::-1]).any():
        raise ValueError("The eyeglass region extends beyond the image. Use a wider crop.")


def extract_face(image: np.ndarray, to_image: Matrix) -> np.ndarray:
    """Resample `image` on `FACE_GRID`, with anti-aliasing. `to_image` maps head coordinates."""
    from_grid = to_image @ FACE_GRID.to_mm
    reduced, from_reduced = downscale_image(image, 1 / affine.get_scale(from_grid))
    to_reduced = affine.invert_matrix(from_reduced) @ from_grid
    return affine.resample_image(
        reduced, to_reduced, FACE_GRID.size_wh, cv2.BORDER_REFLECT, cv2.INTER_CUBIC
    )


def measure_eyes(landmarks_mm: Points) -> list[list[float]]:
    """For each eye, negative x first: centre x, centre y, half width and half height in mm."""
    outlines_mm = landmarks_mm[np.array(EYES)]
    centre_x, centre_y = landmarks_mm[EYE_CORNERS, 0].mean(1), outlines_mm[..., 1].mean(1)
    eyes_mm = np.column_stack([centre_x, centre_y, np.ptp(outlines_mm, axis=1) / 2])
    return [[round(float(value), 2) for value in eye] for eye in eyes_mm]


def load_labels(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        labels = json.loads(path.read_text(encoding="utf-8"))
        if not isinstance(labels, dict):
            raise ValueError("it is not a JSON object")
    except ValueError as error:
        raise click.ClickException(f"{path} cannot be read ({error}). Repair it.") from None
    return labels


def save_labels(path: Path, labels: dict[str, Any]) -> None:
    """Replace `path` atomically, with one face on each line, so that a label is easy to correct."""
    lines = (f"{json.dumps(name)}: {json.dumps(labels[name])}" for name in sorted(labels))
    temporary_path = path.with_name(f"{path.name}.partial")
    temporary_path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    temporary_path.replace(path)


def prepare_portrait(path: Path, face_path: Path, networks: FaceNetworks) -> list[list[float]]:
    """Write the crop of `path` and return its `eyes_mm`. An unusable file raises `ValueError`."""
    image = read_rgb(path)
    to_image, landmarks_mm = locate_face(image, networks)
    check_framing(image, to_image)
    face_bgr = cv2.cvtColor(extract_face(image, to_image), cv2.COLOR_RGB2BGR)
    _, jpeg = cv2.imencode(".jpg", face_bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    face_path.write_bytes(jpeg.tobytes())
    return measure_eyes(landmarks_mm)


def add_portraits(portrait_directory: Path, data_directory: Path) -> tuple[int, int]:
    """Prepare every file under `portrait_directory`. Return the added and the total face count."""
    labels_path, face_directory = data_directory / "faces.json", data_directory / "faces"
    labels, networks = load_labels(labels_path), FaceNetworks()
    initial_count = len(labels)
    names = {name.casefold() for name in labels}  # the file system may ignore case
    face_directory.mkdir(parents=True, exist_ok=True)
    try:
        for path in sorted(path for path in portrait_directory.rglob("*") if not path.is_dir()):
            try:
                if path.stem.casefold() in names:
                    raise ValueError(f"faces.json already has a face named {path.stem}.")
                eyes_mm = prepare_portrait(path, face_directory / f"{path.stem}.jpg", networks)
            except ValueError as error:
                click.echo(f"Skipped {path}: {error}", err=True)
                continue
            has_glasses = (
                GLASSES_DIRECTORY_NAME in path.parent.relative_to(portrait_directory).parts
            )
            labels[path.stem] = {"eyes_mm": eyes_mm, "has_glasses": has_glasses}
            names.add(path.stem.casefold())
    finally:  # an interrupted run keeps the faces that it has prepared
        if len(labels) > initial_count:
            save_labels(labels_path, labels)
    return len(labels) - initial_count, len(labels)


@click.command(help=__doc__)
@click.argument("portrait_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("data_directory", type=click.Path(file_okay=False, path_type=Path))
def main(portrait_directory: Path, data_directory: Path) -> None:
    if (data_directory / "faces").resolve().is_relative_to(portrait_directory.resolve()):
        raise click.UsageError(
            f"{data_directory / 'faces'} is inside {portrait_directory}, so its crops would be "
            "read as portraits. Choose another DATA_DIRECTORY."
        )
    try:
        added_count, total_count = add_portraits(portrait_directory, data_directory)
    except OSError as error:
        raise click.ClickException(str(error)) from None
    if not total_count:
        raise click.ClickException(f"{portrait_directory} has no usable portrait.")
    click.echo(f"Faces added to {data_directory}: {added_count}, for a total of {total_count}.")


if __name__ == "__main__":
    main()
