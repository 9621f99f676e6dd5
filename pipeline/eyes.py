"""A close-up of both eyes that stays still while the head moves."""

import cv2

from capture.frame import Image
from pipeline.face.alignment import Grid, HeadAligner
from pipeline.face.tracker import Face
from pipeline.imaging import affine
from pipeline.imaging.affine import Matrix
from pipeline.imaging.image import DemosaicedImage

EYE_CROP_SIZE_MM = (160, 64)  # both lenses and their frame


class EyeLocator:
    """Aligns the largest face. It is independent of removal, which tracks nothing at strength 0."""

    def __init__(self) -> None:
        self._track_id = -1
        self._head: HeadAligner | None = None

    def locate_head(self, image: DemosaicedImage, face: Face | None) -> Matrix | None:
        """Return the transform from head coordinates to the frame, or None without a `face`."""
        if face is None:
            self._head = None
            return None
        landmarks = face.landmarks if face.has_new_landmarks else None
        is_same_face = face.track_id == self._track_id
        if not (self._head and is_same_face and self._head.align_frame(image, landmarks)):
            self._track_id, self._head = face.track_id, HeadAligner(image, face.landmarks)
        return self._head.to_frame


def crop_eyes(image: Image, head_to_image: Matrix, width_px: int) -> Image:
    """Return `EYE_CROP_SIZE_MM` of `image`, level and centred on the eyes, `width_px` wide."""
    width_mm, height_mm = EYE_CROP_SIZE_MM
    size_wh = width_px, round(width_px * height_mm / width_mm)
    to_image = head_to_image @ Grid(size_wh, width_mm / width_px, -height_mm / 2).to_mm
    return affine.resample_image(image, to_image, size_wh, cv2.BORDER_CONSTANT, cv2.INTER_CUBIC)
