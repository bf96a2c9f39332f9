"""Generated pictures that show no retina: scenes, textures, drawings, pages, external eyes and vessel masks."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from retina_vessels.bundling.quality_model.patterns import (
    SHAPE,
    X,
    Y,
    blend,
    blur,
    compute_ramp,
    multiply,
    sample_axes,
    sample_fractal_noise,
    sample_log_uniform,
    sample_noise,
    tint,
    warp_randomly,
)

SIZE = SHAPE[0]


def _sample_colour(random: Generator) -> np.ndarray:
    return (random.random() + random.uniform(0, 0.3) * random.standard_normal(3)).clip(0, 1)


def _create_canvas(random: Generator) -> np.ndarray:
    return tint(1 + random.uniform(0, 0.2) * sample_noise(random, 3), _sample_colour(random))


def _distort(random: Generator, picture: np.ndarray) -> np.ndarray:
    amplitude, cell_count = sample_log_uniform(random, 0.5, 12), int(random.integers(3, 24))
    columns, rows = ((axis + 1) * (SIZE / 2) + amplitude * sample_noise(random, cell_count) for axis in (X, Y))
    return cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def draw_scene(random: Generator) -> np.ndarray:
    """Shapes that occlude each other: the dead leaves model of natural pictures."""
    picture, max_radius = _create_canvas(random), sample_log_uniform(random, 5, 120)
    is_outlined = random.random() < 0.25
    for _ in range(round(sample_log_uniform(random, 0.05, 1) * min(500, 5000 / max_radius)) + 2):
        centre, radius = random.integers(0, SIZE, 2), sample_log_uniform(random, max_radius / 5, max_radius)
        corners = cv2.ellipse2Poly(
            centre.tolist(),
            (round(radius), round(radius * random.uniform(0.2, 1))),
            int(random.integers(180)),
            0,
            360,
            int(random.choice([20, 20, 90, 120])),
        )
        cv2.fillConvexPoly(picture, np.asarray(corners), _sample_colour(random).tolist())
        if is_outlined:
            cv2.polylines(picture, [np.asarray(corners)], True, (0, 0, 0))
    return _distort(random, picture)


def draw_texture(random: Generator) -> np.ndarray:
    """Clouds, spots, cracks, fibres or stripes."""
    noise = sample_fractal_noise(random)
    match random.integers(5):
        case 0:
            opacity = 0.5 + random.uniform(0.05, 0.3) * noise
        case 1:
            opacity = compute_ramp(noise - random.uniform(0, 2.5), sample_log_uniform(random, 0.1, 2))
        case 2:
            opacity = np.exp(-abs(noise) * random.uniform(1, 10))
        case 3:
            fibres = sample_noise(random, int(random.integers(40, 200)), int(random.integers(3, 30)))
            opacity = 0.5 + 0.2 * _distort(random, warp_randomly(random, fibres, 1))
        case _:
            waves = [
                np.sin(axis * sample_log_uniform(random, 5, 120) + random.random() * noise)
                for axis in sample_axes(random)
            ]
            opacity = compute_ramp(np.maximum(*waves) - random.uniform(0, 0.95), random.uniform(0.1, 1))
    return blend(_create_canvas(random), _sample_colour(random), opacity.clip(0, 1))


def draw_leaf(random: Generator) -> np.ndarray:
    """Straight veins that branch from a stem, or scattered lines."""
    picture, colour = _create_canvas(random), _sample_colour(random).tolist()
    slope, is_regular = random.uniform(0, 120), random.random() < 0.6
    cv2.line(picture, (SIZE // 2, 0), (SIZE // 2, SIZE), colour, int(random.integers(1, 5)))
    for row in range(0, SIZE + 100, random.integers(8, 40)):
        for column in (0, SIZE):
            ends = np.array([(SIZE / 2, row), (column, row - slope)]) if is_regular else random.uniform(0, SIZE, (2, 2))
            twig = ends.mean(0) + np.array([(0, 0), random.normal(0, 20, 2)])
            cv2.polylines(
                picture, [ends.astype(np.int32), twig.astype(np.int32)], False, colour, int(random.integers(1, 3))
            )
    return warp_randomly(random, _distort(random, picture), 1)


def draw_page(random: Generator) -> np.ndarray:
    picture, colour, scale = _create_canvas(random), _sample_colour(random).tolist(), sample_log_uniform(random, 0.3, 2)
    for row in range(10, SIZE, round(scale * random.uniform(28, 70))):
        text = "".join(random.choice(list(string.ascii_letters + " " * 12), 50))
        ink = cv2.putText(np.zeros(SHAPE, np.uint8), text, (int(random.integers(-20, 60)), row), 0, scale, (255,))
        picture[ink > 127] = colour
    return picture


def draw_external_eye(random: Generator) -> np.ndarray:
    radius = np.hypot(X - random.uniform(-0.2, 0.2), Y - random.uniform(-0.2, 0.2)) / random.uniform(0.25, 0.8)
    picture = tint(np.ones(SHAPE, np.float32), random.uniform(0.7, 0.95) * np.array([1, 0.95, 0.9]))
    picture = blend(picture, _sample_colour(random) * 0.6, compute_ramp(1 - radius, 0.08))
    picture = blend(picture, np.zeros(3), compute_ramp(random.uniform(0.2, 0.7) - radius, 0.04))
    lid = compute_ramp(abs(Y) + random.uniform(0.2, 0.6) * X**2 - random.uniform(0.3, 0.9), 0.05)
    return blend(picture, random.uniform(0.3, 0.95) * np.array([1, 0.75, 0.6]), lid)


def draw_mask(random: Generator, vessels: np.ndarray) -> np.ndarray:
    """A vessel label as it is, inverted or in colour."""
    canvas = np.zeros((*SHAPE, 3), np.float32)
    if random.random() < 0.25:
        return blend(canvas + 1, np.zeros(3), vessels)
    return blend(canvas, np.ones(3) if random.random() < 0.7 else random.uniform(0.3, 1, 3), vessels)


DRAWINGS = (*[draw_scene] * 4, *[draw_texture] * 4, draw_leaf, draw_page, draw_external_eye)


def draw_non_retinal_picture(random: Generator) -> np.ndarray:
    """Return a drawing, or two in one picture, with a camera's blur and a surface's grain."""
    picture = DRAWINGS[random.integers(len(DRAWINGS))](random)
    if random.random() < 0.3:
        opacity = compute_ramp(sample_noise(random, 4), sample_log_uniform(random, 0.05, 3))
        picture = multiply(picture, opacity) + multiply(draw_texture(random), 1 - opacity)
    picture = blur(picture, sample_log_uniform(random, 0.4, 2))
    if random.random() < 0.7:
        picture = multiply(picture, 1 + sample_log_uniform(random, 0.02, 0.3) * sample_fractal_noise(random))
    return picture.clip(0, 1)
