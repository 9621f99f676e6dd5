"""Random images of what a lens reflects: screens, windows, lamps and whole environments."""

from dataclasses import dataclass

import cv2
import numpy as np

SIZE = 128
Y, X = (np.mgrid[:SIZE, :SIZE].astype(np.float32) - (SIZE - 1) / 2) / (SIZE / 2)


@dataclass(frozen=True)
class TextureSources:
    environments: list[np.ndarray]  # linear RGB panoramas
    portraits: list[np.ndarray]  # uint8 faces, as a video call shows them


def crop_environment(rng: np.random.Generator, sources: TextureSources) -> np.ndarray:
    image = sources.environments[rng.integers(len(sources.environments))]
    side = int(len(image) * rng.uniform(0.2, 1))
    top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
    crop = image[top : top + side, left : left + side]
    crop = cv2.resize(crop, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    normalized: np.ndarray = crop / (np.percentile(crop[::4, ::4], rng.uniform(85, 99)) + 1e-4)
    return normalized.clip(max=6)


def create_rectangle_mask(half_width: float, half_height: float) -> np.ndarray:
    mask: np.ndarray = (np.abs(X) < half_width) & (np.abs(Y) < half_height)
    return mask[..., None]


def draw_screen(rng: np.random.Generator, sources: TextureSources) -> np.ndarray:
    level = rng.uniform(0.02, 0.2) if rng.random() < 0.25 else rng.uniform(0.6, 1)
    image = np.full((SIZE, SIZE, 3), level, np.float32)
    if rng.random() < 0.2:
        image = crop_environment(rng, sources).clip(max=1)
    for _ in range(rng.integers(10)):
        left, top = rng.integers(0, 110, 2)
        panel = image[top : top + rng.integers(4, 90), left : left + rng.integers(6, 90)]
        kind = rng.random()
        if kind < 0.12:
            portrait = sources.portraits[rng.integers(len(sources.portraits))]
            panel[:] = cv2.resize(portrait, panel.shape[1::-1]) / 255
        else:
            panel[:] = rng.uniform(0, 1, 3) ** rng.uniform(0.3, 2) if kind < 0.5 else rng.random()
        if rng.random() < 0.5:  # lines of text
            height, contrast = rng.integers(1, 4), rng.uniform(0.05, 0.7)
            for row in range(2, len(panel) - 2, height + rng.integers(2, 9)):
                panel[row : row + height, 3 : rng.integers(4, 90)] *= contrast
    screen: np.ndarray = image * create_rectangle_mask(0.85, rng.uniform(0.4, 0.75))
    return screen


def draw_window(rng: np.random.Generator, sources: TextureSources) -> np.ndarray:
    sky = np.array([rng.uniform(0.6, 1), rng.uniform(0.8, 1), 1])
    sky = sky * (1 - rng.uniform(0, 0.4) * (Y + 1))[..., None]
    image = sky + rng.random() ** 2 * (crop_environment(rng, sources).clip(max=2) - sky)
    for coordinate in (X, Y):
        position = (coordinate + rng.uniform(0, 2)) % rng.uniform(0.35, 1.8)
        image[position < rng.uniform(0.02, 0.14)] *= rng.uniform(0, 0.3)
    if rng.random() < 0.2:  # blinds
        phase = (X if rng.random() < 0.4 else Y) * rng.uniform(15, 60)
        image *= 0.65 + 0.35 * np.sin(phase)[..., None]
    window: np.ndarray = image * create_rectangle_mask(*rng.uniform(0.35, 0.85, 2))
    return window


def draw_lamps(rng: np.random.Generator, sources: TextureSources) -> np.ndarray:
    """A ring light, a soft box, an umbrella, or bulbs and tubes."""
    image, kind, radius = np.zeros((SIZE, SIZE), np.float32), rng.random(), np.hypot(X, Y)
    if kind < 0.3:
        image[np.abs(radius - 0.62) < rng.uniform(0.04, 0.2)] = 1
    elif kind < 0.55:
        exponent = rng.uniform(2, 8)
        image[np.abs(X / 0.8) ** exponent + np.abs(Y / rng.uniform(0.1, 0.8)) ** exponent < 1] = 1
        image *= np.exp(-rng.uniform(0, 2.5) * radius**2)
    elif kind < 0.7:
        ribs = np.abs(np.sin(np.arctan2(Y, X) * rng.integers(3, 9))) ** 0.5
        image[:] = (radius < 0.8 - 0.08 * ribs) * np.exp(-rng.uniform(0, 4) * radius**2)
        image *= 1 - rng.uniform(0, 0.6) * (1 - ribs)
    else:
        for _ in range(rng.integers(1, 7)):
            start = rng.integers(20, 108, 2)
            end = np.clip(start + rng.integers(-40, 40, 2) * (kind > 0.85), 16, 112)
            level, thickness = rng.uniform(0.4, 1.5), int(rng.integers(3, 20))
            cv2.line(image, start.tolist(), end.tolist(), (level,), thickness)
    image += 3 * rng.uniform(0, 0.35) ** 2 * cv2.GaussianBlur(image, (0, 0), 6)
    lamps: np.ndarray = image[..., None] * [1, rng.uniform(0.85, 1), rng.uniform(0.65, 1.15)]
    return lamps


def draw_environment(rng: np.random.Generator, sources: TextureSources) -> np.ndarray:
    border = np.clip(6 * (1 - np.maximum(abs(X), abs(Y))), 0, 1)
    environment: np.ndarray = crop_environment(rng, sources) * border[..., None]
    return environment


TEXTURE_KINDS = (draw_screen, draw_window, draw_lamps, draw_environment)


def create_texture_bank(sources: TextureSources, count_per_kind: int, seed: int) -> np.ndarray:
    """(len(TEXTURE_KINDS), count_per_kind, SIZE, SIZE, 3) float16 linear RGB."""
    rng = np.random.default_rng(seed)
    corners = np.array([[0, 0], [SIZE, 0], [SIZE, SIZE], [0, SIZE]], np.float32)
    bank = np.empty((len(TEXTURE_KINDS), count_per_kind, SIZE, SIZE, 3), np.float16)
    for kind, draw_texture in enumerate(TEXTURE_KINDS):
        for index in range(count_per_kind):
            moved = corners + rng.normal(0, rng.uniform(0, 6), (4, 2)).astype(np.float32)
            warp = cv2.getPerspectiveTransform(corners, moved)
            texture = draw_texture(rng, sources).astype(np.float32)
            image = cv2.warpPerspective(texture, warp, (SIZE, SIZE))
            bank[kind, index] = cv2.GaussianBlur(image, (0, 0), 0.5 * 14 ** (rng.random() ** 1.6))
    return bank
