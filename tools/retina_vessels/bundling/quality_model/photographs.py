"""Simulated cameras and artefacts for fundus photographs. An artefact returns the picture and its ungradable mask."""

import cv2
import numpy as np
from numpy.random import Generator

from retina_vessels.bundling.quality_model.patterns import (
    RADIUS,
    SHAPE,
    blend,
    compute_ramp,
    multiply,
    sample_axes,
    sample_blob_distance,
    sample_log_uniform,
    sample_noise,
    tint,
)

MAX_GRADABLE_OPACITY = 0.55
MAX_GRADABLE_SHADOW = 0.8  # the vessel networks normalise local contrast, so a lighter shadow is harmless
SATURATED_LEVEL = 0.97
MAX_DISC_FRACTION = 0.1  # of the thumbnail; a saturated disc is gradable

type Occlusion = tuple[np.ndarray, np.ndarray]


def sample_fundus_colour(random: Generator) -> np.ndarray:
    red = random.uniform(0.2, 1) if random.random() < 0.85 else random.uniform(0.12, 0.25)
    green = max(0.06, min(0.7, red * random.uniform(0.3, 0.8 if random.random() < 0.8 else 1.15)))
    return np.array([red, green, green * random.uniform(0.05, 1.15)])


def vary_camera(random: Generator, picture: np.ndarray) -> np.ndarray:
    """Change the colour and the illumination, which leaves the whole field gradable."""
    colour = sample_fundus_colour(random)
    gains = np.diag(colour / (picture[64:192:4, 64:192:4].mean((0, 1)) + 0.01))
    if random.random() < 0.6:  # the source's blue channel may hold only noise
        gains[2] = [0, gains[1, 1] * colour[2] / colour[1], 0]
    picture = cv2.transform(picture, gains)
    if random.random() < 0.3:
        picture = cv2.addWeighted(picture, 1 + (gain := random.uniform(0, 1.2)), cv2.blur(picture, (9, 9)), -gain, 0)
    illumination = np.exp(random.uniform(0, 0.25) * sample_noise(random, 3) + random.uniform(-0.9, 0.5) * RADIUS**2)
    if random.random() < 0.35:  # a pigmented macula
        distance = sample_blob_distance(random, random.uniform(0.1, 0.3))
        illumination *= 1 - random.uniform(0.2, 0.65) * np.exp(-(distance**2))
    picture = multiply(picture, illumination)
    if random.random() < 0.3:  # a pale disc
        green = cv2.blur(picture[..., 1], (9, 9))
        pallor = ((green / (float(green.max()) + 1e-6) - 0.75) * 4).clip(0, 1)
        picture += multiply(cv2.merge([picture[..., 1]] * 3), pallor * random.uniform(0.1, 0.6))
    if random.random() < 0.25:  # specks on the lens, or exudates
        specks = compute_ramp(sample_noise(random, int(random.integers(12, 60))) - random.uniform(2, 2.8), 0.5)
        picture = blend(picture, _sample_light_colour(random), random.uniform(0.15, 0.6) * specks)
    if random.random() < 0.3:  # light that the lens scatters
        scattered = colour[0] * random.uniform(0.8, 1.3) * np.array([1, random.uniform(0.6, 1), random.uniform(0.4, 1)])
        picture = blend(picture, scattered, np.full(SHAPE, random.uniform(0.1, 0.5), np.float32))
    return picture


def _sample_light_colour(random: Generator) -> np.ndarray:
    """White, skin or a reflection's yellow or green."""
    saturation = random.uniform(0, 1) * np.array([random.uniform(0, 0.2), random.uniform(0, 0.4), 0.65])
    return random.uniform(0.55, 1.15) * (1 - saturation)


def _sample_edge_distance(random: Generator) -> np.ndarray:
    """The signed distance from a curved edge, which is positive on 5% to 65% of the field."""
    along, across = sample_axes(random)
    irregularity = random.uniform(0, 0.05) * sample_noise(random, 6)
    return along - random.uniform(-0.25, 0.8) + random.uniform(-0.3, 0.6) * across**2 + irregularity


def add_eyelid(random: Generator, picture: np.ndarray) -> Occlusion:
    opacity = random.uniform(0.85, 1) * compute_ramp(
        _sample_edge_distance(random), sample_log_uniform(random, 0.02, 0.4)
    )
    opacity = np.minimum(1.1 * opacity, 1)
    shading = 1 + random.uniform(0, 0.2) * float(random.integers(2)) * sample_noise(random, int(random.integers(3, 24)))
    colour = _sample_light_colour(random) * (1 if random.random() < 0.7 else random.uniform(0.3, 1))
    return multiply(picture, 1 - opacity) + tint(opacity * shading, colour), opacity > MAX_GRADABLE_OPACITY


def add_shadow(random: Generator, picture: np.ndarray) -> Occlusion:
    if random.random() < 0.6:
        depth = compute_ramp(_sample_edge_distance(random), sample_log_uniform(random, 0.03, 0.6))
    else:
        depth = compute_ramp(1 - sample_blob_distance(random, random.uniform(0.3, 0.7)), random.uniform(0.3, 0.9))
    stray_light = max(0, random.uniform(-0.25, 0.7)) * picture[::8, ::8, 1].mean() * random.uniform(0.8, 1.25, 3)
    return blend(picture, stray_light, depth), depth > MAX_GRADABLE_SHADOW


def add_glare(random: Generator, picture: np.ndarray) -> Occlusion:
    distance = sample_blob_distance(random, random.uniform(0.2, 0.7))
    opacity = np.minimum(random.uniform(0.8, 2) * np.exp(-(distance**2)), 1)
    return blend(picture, _sample_light_colour(random) ** 0.5, opacity), opacity > MAX_GRADABLE_OPACITY


def add_bright_rim(random: Generator, picture: np.ndarray) -> Occlusion:
    """A crescent from a misaligned camera, or the ragged ring of a hand-held lens."""
    raggedness = (
        float(random.integers(2)) * random.uniform(0.01, 0.05) * sample_noise(random, int(random.integers(6, 40)))
    )
    distance = RADIUS + random.uniform(0, 0.2) * sample_axes(random)[0] + raggedness - random.uniform(0.75, 0.98)
    opacity = random.uniform(0.75, 1) * compute_ramp(distance, sample_log_uniform(random, 0.01, 0.25))
    shading = 1 + float(random.integers(2)) * random.uniform(0, 0.2) * np.sin(distance * random.uniform(30, 120))
    picture = multiply(picture, 1 - opacity) + tint(opacity * shading, _sample_light_colour(random))
    return picture, opacity > MAX_GRADABLE_OPACITY


def add_lashes(random: Generator, picture: np.ndarray) -> Occlusion:
    """Dark or bright streaks that enter from one side. The area between them is ungradable too."""
    along, across = sample_axes(random)
    across = across * (1 + random.uniform(-0.3, 0.3) * along) + random.uniform(-0.2, 0.2) * along**2
    phase = across * sample_log_uniform(random, 35, 190) + random.uniform(0, 2.5) * sample_noise(random, 5)
    streaks = compute_ramp(np.sin(phase) - random.uniform(0, 0.7), random.uniform(0.5, 1.5))
    if random.random() < 0.5:
        uneven = sample_noise(random, int(random.integers(16, 80)), 3)
        streaks = compute_ramp(cv2.remap(uneven, across * 90 + 128, along * 90 + 128, cv2.INTER_LINEAR), 1.5)
    distance = np.minimum(along - random.uniform(0, 0.7), random.uniform(0.4, 1.2) - abs(across))
    extent = compute_ramp(distance, sample_log_uniform(random, 0.02, 0.25))
    colour = np.zeros(3) if random.random() < 0.6 else _sample_light_colour(random)
    return blend(picture, colour, random.uniform(0.3, 0.85) * streaks * extent), extent > 0.4


def overexpose(random: Generator, picture: np.ndarray) -> Occlusion:
    picture = picture * float(random.uniform(0.8, 1.5) / (picture[64:192:4, 64:192:4, 1].mean() + 0.01))
    is_saturated = cv2.blur(picture[..., 1], (7, 7)) > SATURATED_LEVEL
    return picture.clip(0, 1), is_saturated & (is_saturated.mean() > MAX_DISC_FRACTION)


ARTEFACTS = (add_eyelid, add_shadow, add_shadow, add_glare, add_bright_rim, add_lashes, add_lashes, overexpose)
