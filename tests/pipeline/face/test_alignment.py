import numpy as np

from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline.develop.demosaic import demosaic_frame
from pipeline.develop.framing import get_full_roi
from pipeline.face.alignment import HeadAligner
from pipeline.face.networks import FaceNetworks
from pipeline.face.tracker import FaceTracker
from pipeline.imaging import affine


def test_alignment_error_is_subpixel_under_glare():
    tracker, aligner, eyes_mm = FaceTracker(FaceNetworks()), None, []
    for simulated in film(SCENES["screen"], 45):
        image = demosaic_frame(simulated.frame, get_full_roi(simulated.frame))
        (face,) = tracker.track_faces(image, mesh_interval_frames=2)
        if aligner is None:
            aligner = HeadAligner(image, face.landmarks)
        else:
            assert aligner.align_frame(image, face.landmarks if face.has_new_landmarks else None)
        eyes_mm.append(
            affine.transform_points(np.linalg.inv(aligner.to_frame), simulated.eyes_xy[0])
        )
    px_per_mm = affine.get_scale(aligner.to_frame)
    assert np.abs(np.diff(eyes_mm, axis=0)).max() * px_per_mm < 0.3
    assert np.std(eyes_mm, axis=0).max() * px_per_mm < 0.7
