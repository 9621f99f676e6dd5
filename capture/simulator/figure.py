"""Renders a wearer as layers: a static body, and a moving head with ray-traced lens glare."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from capture.frame import Image
from capture.simulator.camera import Camera
from capture.simulator.layers import EYES, GLARE_FREE, LENSES, MASKS, Layer, make_similarity_matrix
from capture.simulator.lights import Light, sample_lights
from capture.simulator.motion import Pose
from capture.simulator.optics import Lens, Stokes, apply_retarder, reflect_light
from capture.simulator.portrait import Portrait, animate_eye, compute_eye_mask
from capture.simulator.scenes import Scene, Wearer

EYE_DISTANCE_MM = 64.0
# Below the eyes, in eye distances: the head's pivot, where it blends into the body.
NECK_OFFSET = 1.9
ROTATION_RADIUS = 0.5  # from the head's rotation axis to the image plane, in eye distances
LENS_OFFSET = 0.1  # from the eyes to the lenses' optical centres, in eye distances
CAMERA_DISTANCE_MM = 600.0
LENS_RADIUS_MM = 25.0

type Roi = tuple[slice, slice]


class WearerRenderer:
    """One wearer in one scene, seen through the camera's colour filters and polarizers."""

    def __init__(self, wearer: Wearer, scene: Scene, camera: Camera):
        self._wearer, self._scene = wearer, scene
        self._crosstalk_matrix = camera.get_crosstalk_matrix()
        self._analyser_matrix = camera.get_analyser_matrix()
        distance_px = wearer.size * camera.size_wh[1]
        portrait = wearer.portrait().downscale_to(distance_px).darken_skin(wearer.skin_tone)
        self._rest_matrix = make_similarity_matrix(
            np.multiply(wearer.position, camera.size_wh),
            distance_px / portrait.eye_distance_px,
            wearer.roll_deg,
        )
        head_opacity, body_opacity = _compute_opacities(portrait)
        body = portrait.crop_to_roi(roi := _get_bounding_roi(body_opacity > 0))
        self.body = Layer.from_unpolarized(
            cv2.transform(body.image, self._crosstalk_matrix),
            body_opacity[roi],
            self._rest_matrix @ make_similarity_matrix(-body.eyes_xy.mean(axis=0)),
        )
        self._head = portrait.crop_to_roi(roi := _get_bounding_roi(head_opacity > 0))
        self._prepare_head(head_opacity[roi])

    def render_head(self, time_s: float) -> Layer:
        """Return the head's layer at `time_s`, valid until the next call."""
        pose = self._wearer.motion.get_pose(time_s)
        image = self._patch.image
        for eye_xy, closed in zip(self._patch.eyes_xy, pose.closed, strict=True):
            image = animate_eye(image, eye_xy, self._patch.eye_distance_px, closed, pose.gaze)
        tilted = replace(pose, roll_deg=pose.roll_deg + self._wearer.roll_deg)
        reflected = trace_glare(self._scene.lens, self._scene.lights, *self._xy_mm, tilted, time_s)
        reflected *= self._views[MASKS, LENSES, *self._roi]
        self._fill_views(self._roi, image)
        self._views[:GLARE_FREE, :, *self._roi] += np.einsum(
            "as,scyx->acyx",
            self._analyser_matrix,
            np.einsum("dc,scyx->sdyx", self._crosstalk_matrix, reflected),
        )
        return Layer(self._views, self._transparency, self._get_head_matrix(pose))

    def get_eyes_xy(self, time_s: float) -> Image:
        """Return the (2, 2) eye centres at `time_s`, in image pixels."""
        matrix = self._get_head_matrix(self._wearer.motion.get_pose(time_s))
        centres: Image = self._head.eyes_xy @ matrix[:2, :2].T + matrix[:2, 2]
        return centres

    def _prepare_head(self, opacity: Image) -> None:
        """Fill all views of the head once, and find the ROI that changes between frames."""
        image = cv2.transform(self._head.image, self._crosstalk_matrix) * opacity[..., None]
        x, y = self._head.get_head_coordinates()
        lenses = self._head.rasterize_polygons(*self._head.lenses_xy)
        self._transparency = 1 - opacity
        self._skin_response = np.einsum(
            "as,syx->ayx", self._analyser_matrix, _compute_skin_polarization(x, y, self._scene)
        )
        self._views = np.zeros((MASKS + 1, 3, *opacity.shape), np.float32)
        self._views[MASKS, LENSES] = lenses
        self._views[MASKS, EYES] = compute_eye_mask(abs(x) - 0.5, y)
        self._fill_views(np.s_[:, :], image)

        self._roi = roi = _get_bounding_roi(
            (lenses > 0) | ((abs(x) < 0.8) & (abs(y - 0.15) < 0.35))
        )
        self._patch = replace(self._head, image=image).crop_to_roi(roi)
        self._xy_mm = x[roi] * EYE_DISTANCE_MM, (LENS_OFFSET - y[roi]) * EYE_DISTANCE_MM

    def _fill_views(self, roi: Roi, image: Image) -> None:
        """Fill `roi` of every view from `image`, (rows, columns, 3) linear, without glare."""
        views = self._views[..., *roi]
        views[GLARE_FREE] = image.transpose(2, 0, 1)
        np.multiply(self._skin_response[:, None, *roi], views[GLARE_FREE], out=views[:GLARE_FREE])

    def _get_head_matrix(self, pose: Pose) -> Image:
        """Return the 3 x 3 head-to-image matrix. The head is planar, so yaw scales and shifts."""
        yaw, pitch = math.radians(pose.yaw_deg), math.radians(pose.pitch_deg)
        distance_px = self._head.eye_distance_px
        neck_xy = np.array([0, NECK_OFFSET * distance_px])
        shift_xy = ROTATION_RADIUS * distance_px * np.array([math.sin(yaw), -math.sin(pitch)])
        matrix: Image = (
            self._rest_matrix
            @ make_similarity_matrix(neck_xy + shift_xy, 1, pose.roll_deg)
            @ np.diag([math.cos(yaw), 1, 1])
            @ make_similarity_matrix(-self._head.eyes_xy.mean(axis=0) - neck_xy)
        )
        return matrix


def _compute_opacities(portrait: Portrait) -> tuple[Image, Image]:
    """Return the head's and the body's opacity, (rows, columns) in [0, 1].

    They overlap at the neck. A portrait without an outline is all head.
    """
    x, y = portrait.get_head_coordinates()
    if portrait.outline_xy is None:
        return np.ones_like(x), np.zeros_like(x)
    # Feather inside the outline, so that none of the photograph's background is visible.
    silhouette = np.clip(
        2 * cv2.GaussianBlur(portrait.rasterize_polygons(portrait.outline_xy), (0, 0), 1) - 1, 0, 1
    )
    return (
        silhouette * np.clip((NECK_OFFSET + 0.3 - y - 0.45 * x**2) / 0.3, 0, 1),
        silhouette * np.clip((y + 0.1 * abs(x) - NECK_OFFSET + 0.4) / 0.1, 0, 1),
    )


def _get_bounding_roi(mask: Image) -> Roi:
    """Return the bounding box of `mask`, or a one-pixel ROI if it is empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.s_[top : top + max(height, 1), left : left + max(width, 1)]


def _compute_skin_polarization(x: Image, y: Image, scene: Scene) -> Image:
    """Return the skin's Stokes I, Q and U relative to its radiance, (3, rows, columns).

    `x` and `y` are head coordinates. Room light is polarized along the face's outline, more
    strongly where the face curves away. A screen adds its own polarization angle everywhere.
    """
    outwards = x - 0.7j * (y - 0.4)
    linear = -scene.skin_dolp * 2 * outwards**2 / np.maximum(abs(outwards) ** 2, 1)
    for light in scene.lights:
        linear += scene.screen_lit_dolp * light.linear * np.exp(2j * np.radians(light.angle_deg))
    return np.array([np.ones_like(x), linear.real, linear.imag], np.float32)


def trace_glare(
    lens: Lens, lights: Sequence[Light], x_mm: Image, y_mm: Image, pose: Pose, time_s: float
) -> Image:
    """Return the reflected Stokes I, Q and U as linear (3, 3, rows, columns), RGB second.

    `x_mm` and `y_mm` are head coordinates, right and up from the midpoint between the lens centres.
    """
    side = np.sign(x_mm)
    local_x_mm = x_mm - side * 32  # half the distance between the lenses' centres
    rotation = (
        cv2.Rodrigues(np.radians([0, 0, pose.roll_deg]))[0]
        @ cv2.Rodrigues(np.radians([-pose.pitch_deg, pose.yaw_deg, 0]))[0]
    ).astype(np.float32)

    def trace_surface(radius_mm: float) -> tuple[Stokes, Image, Image]:
        slope_x = local_x_mm / radius_mm + side * math.radians(lens.wrap_deg)
        normal = np.einsum("ij,jyx->iyx", rotation, [slope_x, y_mm / radius_mm, np.ones_like(side)])
        # Perspective: each ray has its own direction, which tilts the normal relative to it.
        normal[0] += x_mm / CAMERA_DISTANCE_MM
        normal[1] += y_mm / CAMERA_DISTANCE_MM
        x, y, z = normal / np.sqrt((normal**2).sum(axis=0))
        azimuth_deg = np.degrees(np.arctan2(2 * z * x, 2 * z * z - 1))
        elevation_deg = np.degrees(np.arcsin(np.clip(2 * z * y, -1, 1)))
        return sample_lights(lights, azimuth_deg, elevation_deg, time_s), x, y

    light, x, y = trace_surface(lens.front_radius_mm)
    reflections = [reflect_light(light, lens, x, y)]
    if lens.back_radius_mm is not None:
        light, x, y = trace_surface(lens.back_radius_mm)
        # Moulding stress is tangential, and increases towards the rim.
        stress_nm = lens.retardance_nm * (local_x_mm**2 + y_mm**2) / LENS_RADIUS_MM**2
        axis_rad = np.arctan2(y_mm, local_x_mm) + math.radians(pose.roll_deg)
        inside = reflect_light(apply_retarder(light, stress_nm, axis_rad), lens, x, y)
        reflections.append(apply_retarder(inside, stress_nm, axis_rad))
    total: Image = np.sum(
        [(reflection.i, reflection.q, reflection.u) for reflection in reflections], axis=0
    )
    return total
