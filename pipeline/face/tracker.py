"""Detects faces and tracks up to `MAX_FACES` of them from frame to frame."""

import itertools
from dataclasses import dataclass, replace

import cv2
import numpy as np

from capture.frame import Image
from pipeline.face.networks import FaceNetworks, RotatedRoi
from pipeline.imaging.affine import Points
from pipeline.imaging.image import DemosaicedImage, Roi

MAX_FACES = 3
DETECTION_INTERVAL_FRAMES = 8  # a multiple of each preset's `mesh_interval_frames`
MIN_ROI_SIDE_PX = 48  # smaller faces have too few pixels to process
TILE_SIDES = (1.0, 0.55)  # fractions of the shorter image side; the detector misses small faces
TILE_STRIDE = 0.65  # fraction of a tile's side
MOTION_THRESHOLD = 0.12  # relative L1 change of the thumbnail that triggers an unscheduled mesh run
# A track up to this size, relative to a new detection that overlaps it, is a false positive on a
# part of that face, such as an eye or the chin.
MAX_PART_SIZE_RATIO = 0.65
# A far smaller detection on or beside a head is a badge or an earring. Both are in ROI sides.
MAX_ORNAMENT_SIZE, MAX_ORNAMENT_DISTANCE = 0.2, 0.7
# The mesh's error depends on the ROI's position, and a still has no other frames to average, so its
# landmarks are averaged over shifted ROIs.
STILL_ROI_OFFSETS = 0.01 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])  # fractions of the side
ZERO_ROI_OFFSET = np.zeros((1, 2))
# On 17 real portraits the mesh's presence logit is over 15 upright, and at most 5 upside down.
MIN_UPRIGHT_LOGIT = 10


@dataclass(frozen=True)
class Face:
    track_id: int  # constant while the face is tracked
    landmarks: Points  # (468, 3), in image pixels
    corners_xy: Points  # (2, 2): the top left and bottom right of the landmarks
    roi: RotatedRoi
    thumbnail: Image  # of `roi`, in the frame that `landmarks` come from
    has_new_landmarks: bool = True  # whether `landmarks` come from the current frame


class FaceTracker:
    def __init__(self, networks: FaceNetworks) -> None:
        self._networks = networks
        self._faces: list[Face] = []
        self._track_ids = itertools.count()
        self._frame_count = 0
        self._detection_count = 0
        self._pending_detections: list[RotatedRoi] = []  # not confirmed yet
        self._last_face_roi: RotatedRoi | None = None

    def track_faces(self, image: DemosaicedImage, mesh_interval_frames: int = 1) -> list[Face]:
        """Return the faces in `image`, largest first.

        Each face's landmarks are updated every `mesh_interval_frames`, or sooner if it moves.
        """
        previous_faces, self._faces = self._faces, []
        for face in previous_faces:
            is_mesh_due = (self._frame_count + face.track_id) % mesh_interval_frames == 0
            if not is_mesh_due and not _has_moved(face, image):
                self._faces.append(replace(face, has_new_landmarks=False))
            else:
                self._add_face(image, [face.roi], face.track_id)
        self._find_new_faces(image)
        self._faces.sort(key=lambda face: -face.roi.side)
        del self._faces[MAX_FACES:]
        if self._faces:
            self._last_face_roi = self._faces[0].roi
        self._frame_count += 1
        return list(self._faces)

    def _find_new_faces(self, image: DemosaicedImage) -> None:
        """Search every tile of the first frame, which may be a still.

        Later frames run one detection or confirmation step each, which keeps the frame time even.
        """
        if self._frame_count == 0:
            for roi in self._detect_in_tiles(image, _create_tiles(image.roi)):
                self._confirm_detection(image, roi, STILL_ROI_OFFSETS)
        elif self._pending_detections:
            self._confirm_detection(image, self._pending_detections.pop(0), ZERO_ROI_OFFSET)
        elif not self._faces or self._is_detection_due():
            self._pending_detections = self._detect_in_tiles(
                image, self._select_next_tiles(image.roi)
            )

    def _is_detection_due(self) -> bool:
        """Schedule detection one frame after a mesh run, so that no frame pays for both."""
        phase = (self._frame_count + self._faces[0].track_id) % DETECTION_INTERVAL_FRAMES
        return phase == 1 and len(self._faces) < MAX_FACES

    def _detect_in_tiles(self, image: DemosaicedImage, tiles: list[RotatedRoi]) -> list[RotatedRoi]:
        return [roi for tile in tiles for roi in self._networks.detect_faces(image, tile)]

    def _select_next_tiles(self, roi: Roi) -> list[RotatedRoi]:
        self._detection_count += 1
        tiles = _create_tiles(roi)
        priority_tiles = (
            [_expand_roi(self._last_face_roi)] if self._last_face_roi and not self._faces else []
        )
        return [*priority_tiles, tiles[self._detection_count % len(tiles)]]

    def _confirm_detection(self, image: DemosaicedImage, roi: RotatedRoi, offsets: Points) -> None:
        """Start a track if a second detection, on a tile centred on `roi`, matches it.

        A tile whose edge crosses a face can give a false positive.
        """
        overlapping_faces = [face for face in self._faces if roi.overlaps_roi(face.roi)]
        if any(face.roi.side > MAX_PART_SIZE_RATIO * roi.side for face in overlapping_faces):
            return
        if any(_is_ornament(roi, face.roi) for face in self._faces):
            return
        if not any(map(roi.matches_roi, self._networks.detect_faces(image, _expand_roi(roi)))):
            return
        self._faces = [face for face in self._faces if not roi.overlaps_roi(face.roi)]
        roi = self._orient_roi(image, roi)
        shifted_rois = [replace(roi, x=roi.x + x, y=roi.y + y) for x, y in offsets * roi.side]
        self._add_face(image, shifted_rois, next(self._track_ids))

    def _orient_roi(self, image: DemosaicedImage, roi: RotatedRoi) -> RotatedRoi:
        """Correct the detector, which reports an upside-down face as an upright one."""
        if self._networks.compute_presence_logit(image, roi) >= MIN_UPRIGHT_LOGIT:
            return roi
        inverted = replace(roi, angle_rad=roi.angle_rad + np.pi)
        if (landmarks := self._networks.predict_landmarks(image, inverted)) is None:
            return roi
        inverted = RotatedRoi.from_landmarks(landmarks)
        is_inverted = self._networks.compute_presence_logit(image, inverted) >= MIN_UPRIGHT_LOGIT
        return inverted if is_inverted else roi

    def _add_face(self, image: DemosaicedImage, rois: list[RotatedRoi], track_id: int) -> None:
        """Add a face with the mean landmarks over `rois`, unless absent, too small or duplicate."""
        predictions = [self._networks.predict_landmarks(image, roi) for roi in rois]
        if valid_predictions := [landmarks for landmarks in predictions if landmarks is not None]:
            landmarks = np.mean(valid_predictions, axis=0)
            roi = RotatedRoi.from_landmarks(landmarks)
            is_duplicate = any(roi.overlaps_roi(face.roi) for face in self._faces)
            if roi.side >= MIN_ROI_SIDE_PX and not is_duplicate:
                corners_xy = np.array([landmarks.min(0)[:2], landmarks.max(0)[:2]])
                thumbnail = _extract_thumbnail(image, roi)
                self._faces.append(Face(track_id, landmarks, corners_xy, roi, thumbnail))


def _is_ornament(roi: RotatedRoi, head: RotatedRoi) -> bool:
    distance = float(np.hypot(roi.x - head.x, roi.y - head.y)) / head.side
    return bool(roi.side < MAX_ORNAMENT_SIZE * head.side) and distance < MAX_ORNAMENT_DISTANCE


def _extract_thumbnail(image: DemosaicedImage, roi: RotatedRoi) -> Image:
    return cv2.pyrDown(image.warp_patch(roi.get_frame_transform(32), (32, 32)))


def _has_moved(face: Face, image: DemosaicedImage) -> bool:
    change = cv2.norm(_extract_thumbnail(image, face.roi), face.thumbnail, cv2.NORM_L1)
    return change > MOTION_THRESHOLD * cv2.norm(face.thumbnail, cv2.NORM_L1)


def _expand_roi(roi: RotatedRoi) -> RotatedRoi:
    return RotatedRoi(roi.x, roi.y, 2 * roi.side)


def _create_tiles(roi: Roi) -> list[RotatedRoi]:
    def compute_centres(start: int, length: int, side: float) -> Points:
        count = min(8, 1 + int(np.ceil((length - side) / (TILE_STRIDE * side))))
        return start + np.linspace(side / 2, length - side / 2, count)

    x, y = roi.x + roi.width / 2, roi.y + roi.height / 2
    tiles = [RotatedRoi(x, y, max(roi.size_wh))]
    for side in np.multiply(TILE_SIDES, min(roi.size_wh)):
        xs, ys = compute_centres(roi.x, roi.width, side), compute_centres(roi.y, roi.height, side)
        tiles += [RotatedRoi(x, y, side) for y in ys for x in xs]
    return tiles
