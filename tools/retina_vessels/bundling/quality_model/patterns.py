"""Random planes at the network's size, from which artefacts and non-retinal pictures are composed.

A picture is (size, size, 3) and a plane (size, size), both float32 and nominally from 0 to 1.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from retina_vessels.inference.quality.thumbnail import NETWORK_SIZE

SHAPE = (NETWORK_SIZE, NETWORK_SIZE)
Y, X = (np.indices(SHAPE, np.float32) + 0.5) * np.float32(2 / NETWORK_SIZE) - 1
"""From -1 to 1."""
RADIUS = np.hypot(X, Y)


def sample_log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def sample_noise(random: Generator, cell_count: int, row_count: int | None = None) -> np.ndarray:
    """Return smooth noise of about unit variance, with `cell_count` independent values along a row."""
    cells = random.standard_normal((row_count or cell_count, cell_count), np.float32)
    return cv2.resize(cells, SHAPE, interpolation=cv2.INTER_CUBIC)


def sample_fractal_noise(random: Generator) -> np.ndarray:
    """Return noise of unit variance whose spectrum is a random power law, as those of natural pictures are."""
    gain = random.uniform(0.4, 1.3)
    noise: np.ndarray = np.zeros((2, 2), np.float32)
    for octave in range(random.integers(1, 5), 9):
        noise = cv2.resize(noise, (2**octave, 2**octave), interpolation=cv2.INTER_CUBIC)
        noise = noise + gain**octave * random.standard_normal(noise.shape, np.float32)
    return (noise - noise.mean()) / noise.std()


def sample_axes(random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's coordinates along two perpendicular axes at a random angle."""
    angle = random.uniform(0, 2 * math.pi)
    return X * math.cos(angle) + Y * math.sin(angle), Y * math.cos(angle) - X * math.sin(angle)


def sample_blob_distance(random: Generator, radius: float, max_offset: float = 0.8) -> np.ndarray:
    """Return the distance from a random point, which is 1 on an irregular ellipse of about this `radius`."""
    along, across = sample_axes(random)
    aspect = sample_log_uniform(random, 0.7, 1.4)
    distance = cv2.magnitude((along - random.uniform(0, max_offset)) * aspect, across / aspect) / radius
    return distance * (1 + random.uniform(0, 0.15) * sample_noise(random, 7))


def compute_ramp(distance: np.ndarray, width: float) -> np.ndarray:
    """Return a smooth step from 0 to 1 that is ½ where `distance` is 0."""
    return 0.5 + 0.5 * np.tanh(distance * (2 / width))


def blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def multiply(picture: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Faster than broadcasting along an axis of three."""
    return picture * cv2.merge([plane] * 3)


def tint(plane: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return cv2.merge([plane * float(level) for level in colour])


def blend(picture: np.ndarray, colour: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return multiply(picture, 1 - opacity) + tint(opacity, colour)


def warp_randomly(random: Generator, picture: np.ndarray, zoom: float, is_rotated: bool = True) -> np.ndarray:
    """Enlarge by `zoom` about a random point. Under 1, the picture repeats."""
    angle = random.uniform(0, 360) if is_rotated else 0
    transform = np.asarray(cv2.getRotationMatrix2D((NETWORK_SIZE / 2, NETWORK_SIZE / 2), angle, zoom), float)
    transform[:, 2] += random.uniform(-0.35, 0.35, 2) * NETWORK_SIZE * abs(zoom - 1)
    return cv2.warpAffine(picture, transform, SHAPE, borderMode=cv2.BORDER_REFLECT)


def sample_field(random: Generator, circle_probability: float) -> np.ndarray:
    """Return the mask of a circle, which the frame may cut, or of the whole frame."""
    if random.random() > circle_probability:
        return np.ones(SHAPE, bool)
    visible_width, visible_height = (random.uniform(0.7, 1) if random.random() < odds else 1 for odds in (0.1, 0.3))
    return np.hypot(X * visible_width, Y * visible_height) < 1
