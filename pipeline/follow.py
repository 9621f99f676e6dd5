"""Moves the viewport with the faces: for `Options.follow_face`, and for an upright frame.

The whole frame is processed and only the viewport moves, so tracking, denoising and the latents
never see the motion. A pose is (centre x, centre y, height), in image pixels.
"""

import numpy as np

from capture.frame import FPS, Frame, Image
from pipeline.develop.framing import compute_output_roi, get_full_roi
from pipeline.develop.viewport import Viewport
from pipeline.face.tracker import Face
from pipeline.imaging.image import Roi
from pipeline.options import Options, Region
from pipeline.timing import compute_smoothing_rate

# The head, with hair and ears, beyond the landmarks' top left and bottom right corners, in
# fractions of their width and height.
HEAD_MARGINS = np.array([[-0.2, -0.5], [0.2, 0.1]])
MIN_FACE_SIZE_RATIO = 0.6  # relative to the largest face; a smaller one is in the background
FOLLOW_HEAD_FRACTION = 0.7  # of the viewport's height, while following
MAX_HEAD_FRACTION = 0.9  # a larger head in an upright frame gets black bars at the sides
MAX_FOLLOW_ZOOM = 2.0
# In fractions of the viewport's height: a pose error above `DEAD_ZONE` starts a move, which ends
# below `SETTLED_ERROR`.
DEAD_ZONE = np.array([0.15, 0.1, 0.18])
SETTLED_ERROR = 0.02
TIME_CONSTANT_S = 0.25  # of each of two low-pass filters in series, so a move starts gently
LOST_FACE_TIMEOUT_S = 2.0  # the viewport then returns to the widest one
MAX_FRAME_INTERVAL_S = 0.1  # a longer gap between frames counts as this long


def select_input_roi(frame: Frame, options: Options) -> Roi:
    """Return the part of `frame` to process: all of it, if the viewport can move."""
    is_moving = _is_viewport_automatic(frame, options)
    return get_full_roi(frame) if is_moving else compute_output_roi(frame, options)


class FaceFollower:
    def __init__(self) -> None:
        self._geometry: object = None  # the frame size and aspect ratio of `_poses`
        self._poses = np.zeros((3, 3))  # the goal, and the output of each low-pass filter
        self._is_moving = self._has_seen_face = False
        self._time_s = self._lost_duration_s = 0.0

    def update_viewport(self, frame: Frame, faces: list[Face], options: Options) -> Viewport:
        """Advance to `frame`, and return its viewport. `faces` are sorted largest first."""
        elapsed_s, self._time_s = frame.time_s - self._time_s, frame.time_s
        interval_s = min(elapsed_s, MAX_FRAME_INTERVAL_S) if elapsed_s > 0 else 1 / FPS
        self._lost_duration_s = 0.0 if faces else self._lost_duration_s + interval_s
        frame_wh = np.array(get_full_roi(frame).size_wh, float)
        aspect = float(np.divide(*(options.size_wh or frame_wh)))
        geometry = *frame_wh, aspect
        is_first_frame, self._geometry = geometry != self._geometry, geometry
        if not _is_viewport_automatic(frame, options):
            roi = compute_output_roi(frame, options)
            self._poses[:] = roi.x + roi.width / 2, roi.y + roi.height / 2, roi.height
            self._has_seen_face = False
            return Viewport.from_roi(roi)

        head = _compute_head_corners(faces, frame_wh) if faces else None
        target = _compute_target_pose(head, frame_wh, aspect, options.follow_face)
        if is_first_frame:
            self._poses[:], self._has_seen_face = target, False
        self._update_goal(target, head, aspect, options.follow_face)
        rate = compute_smoothing_rate(interval_s, TIME_CONSTANT_S)
        for stage in (1, 2):
            self._poses[stage] += rate * (self._poses[stage - 1] - self._poses[stage])
        x, y, height = _clamp_pose(self._poses[-1], frame_wh, aspect).tolist()
        if not options.follow_face:
            zoomed_height = height / options.adjustments.zoom
            x += options.adjustments.pan_x * aspect * (height - zoomed_height) / 2
            x, y, height = _clamp_pose(np.array([x, y, zoomed_height]), frame_wh, aspect).tolist()
        return Viewport(x - aspect * height / 2, y - height / 2, aspect * height, height)

    def _update_goal(
        self, target: Image, head: Image | None, aspect: float, follow_face: bool
    ) -> None:
        goal, _, pose = self._poses
        if head is None:
            self._is_moving = follow_face and self._lost_duration_s > LOST_FACE_TIMEOUT_S
        else:
            overflow = _measure_overflow(head, goal, aspect) - _measure_overflow(
                head, target, aspect
            )
            is_off_centre = follow_face and bool((abs(target - goal) > DEAD_ZONE * goal[2]).any())
            self._is_moving |= is_off_centre or overflow > SETTLED_ERROR or not self._has_seen_face
            self._has_seen_face = True
        if self._is_moving:
            goal[:] = target
            self._is_moving = bool(abs(target - pose).max() > SETTLED_ERROR * target[2])


def _is_viewport_automatic(frame: Frame, options: Options) -> bool:
    """A centred crop of an upright or square frame would cut off the head. `pan_y` overrides."""
    width, height = get_full_roi(frame).size_wh
    output_width, output_height = options.size_wh or (width, height)
    loses_rows = height >= width and output_width * height > output_height * width
    is_placed_on_head = loses_rows and not options.adjustments.pan_y
    return options.region is Region.LENSES and (options.follow_face or is_placed_on_head)


def _compute_head_corners(faces: list[Face], frame_wh: Image) -> Image:
    """Return the (2, 2) top left and bottom right of the foreground's heads, within the frame."""
    corners_xy = np.concatenate(
        [
            face.corners_xy + HEAD_MARGINS * np.diff(face.corners_xy, axis=0)
            for face in faces
            if face.roi.side >= MIN_FACE_SIZE_RATIO * faces[0].roi.side
        ]
    )
    return np.array([corners_xy.min(0), corners_xy.max(0)]).clip(0, frame_wh)


def _compute_target_pose(
    head: Image | None, frame_wh: Image, aspect: float, follow_face: bool
) -> Image:
    widest_height = min(frame_wh[1], frame_wh[0] / aspect)
    if head is None:
        return np.array([*frame_wh / 2, widest_height])
    head_width, head_height = head[1] - head[0]
    height = widest_height
    if follow_face:
        close_up_height = max(head_height, head_width / aspect) / FOLLOW_HEAD_FRACTION
        height = np.clip(close_up_height, widest_height / MAX_FOLLOW_ZOOM, widest_height)
    if frame_wh[1] >= frame_wh[0]:
        height = np.clip(head_height / MAX_HEAD_FRACTION, height, frame_wh[1])
    x, y = head.mean(0)
    y = max(y, head[1, 1] - height / 2)  # a head that does not fit loses its hair, not its chin
    return _clamp_pose(np.array([x, y, height]), frame_wh, aspect)


def _clamp_pose(pose: Image, frame_wh: Image, aspect: float) -> Image:
    """Move `pose` inside the frame, or centre it along an axis on which it does not fit."""
    play_xy = np.maximum(frame_wh - (aspect * pose[2], pose[2]), 0) / 2
    return np.array([*np.clip(pose[:2], frame_wh / 2 - play_xy, frame_wh / 2 + play_xy), pose[2]])


def _measure_overflow(head: Image, pose: Image, aspect: float) -> float:
    """Return how far `head` extends beyond the viewport at `pose`, in fractions of its height."""
    return max(0.0, float((abs(head - pose[:2]) / pose[2] - (aspect / 2, 0.5)).max()))
