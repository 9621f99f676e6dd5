"""How much `balanced` changes the held-out faces, to which no glare is added.

    python -m benchmarks.harm DATA

DATA is the training data's directory. Faces that change much are named.
"""

from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.quality import PLAIN, format_table
from capture.frame import Encoding, Frame, Sensor
from pipeline.pipeline import Pipeline
from training.dataset import Face, load_faces

MARGIN_PX = 60  # the detector needs room around a face
EYE_REGION = np.s_[37:143, 40:264]  # of a prepared face: 134 x 64 mm
MAX_PSNR_DB, LIMIT_DB = 99.0, 48.0


def measure_change_db(face: Face) -> float | None:
    """The PSNR of the eye region against the input, or None if the face is not detected."""
    pixels = cv2.copyMakeBorder(face.image, *[MARGIN_PX] * 4, cv2.BORDER_REPLICATE)
    result = Pipeline().process(Frame(pixels, Sensor.ORDINARY, Encoding.SRGB), PLAIN)
    if result.error:
        raise result.error
    output = result.image[MARGIN_PX:, MARGIN_PX:][EYE_REGION]
    return min(cv2.PSNR(output, face.image[EYE_REGION]), MAX_PSNR_DB) if result.faces else None


@click.command(help=__doc__)
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data_directory: Path) -> None:
    cv2.setNumThreads(1)
    faces = [face for face in load_faces(data_directory) if face.is_validation]
    rows = []
    for title, has_glasses in (("With glasses", True), ("Without glasses", False)):
        scores = {
            face.name + " (has glare)" * face.has_glare: psnr_db
            for face in faces
            if face.has_glasses == has_glasses and (psnr_db := measure_change_db(face))
        }
        changed = [f"{name} {db:.1f}" for name, db in scores.items() if db < LIMIT_DB]
        unchanged_count = sum(db == MAX_PSNR_DB for db in scores.values())
        rows.append([title, str(len(scores)), str(unchanged_count), ", ".join(changed)])
    click.echo(format_table(["", "Faces found", "Unchanged", f"Below {LIMIT_DB:.0f} dB"], rows))


if __name__ == "__main__":
    main()
