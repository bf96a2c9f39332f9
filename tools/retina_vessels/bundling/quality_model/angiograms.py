"""Simulated devices, disease and artefacts for angiograms. An artefact returns the picture and its ungradable mask."""

import cv2
import numpy as np
from numpy.random import Generator

from retina_vessels.bundling.quality_model.patterns import (
    SHAPE,
    Y,
    compute_ramp,
    multiply,
    sample_axes,
    sample_blob_distance,
    sample_log_uniform,
    sample_noise,
    tint,
)
from retina_vessels.bundling.quality_model.photographs import Occlusion

MAX_GRADABLE_SHADOW = 0.55
WHITE = np.ones(3)


def remove_large_vessels(random: Generator, plane: np.ndarray, vessels: np.ndarray) -> np.ndarray:
    """Imitate the deep plexus, by covering the large vessels with capillaries from elsewhere."""
    is_vessel = cv2.dilate(vessels, np.ones((3, 3))) > 0.1
    for _ in range(4):
        shift = random.integers(-30, 30, 2)
        plane = np.where(is_vessel, np.roll(plane, shift, (0, 1)), plane)
        is_vessel &= np.roll(is_vessel, shift, (0, 1))
    return plane


def add_nonperfusion(random: Generator, plane: np.ndarray, vessels: np.ndarray) -> np.ndarray:
    """Remove the capillaries in patches, or around a larger FAZ. Unlike a shadow, it leaves the large vessels."""
    if random.random() < 0.5:
        distance = sample_noise(random, int(random.integers(4, 14))) - random.uniform(0.3, 1.3)
        spared = vessels
    else:
        radius = random.uniform(0.12, 0.6)
        distance = 1 - sample_blob_distance(random, radius, float(random.choice([0.1, 0.8])))
        spared = vessels * (radius > 0.4 or random.random() < 0.5)
    loss = compute_ramp(distance + random.uniform(0, 0.1) * sample_noise(random, 30), 0.1) * (1 - spared)
    noise_floor = float(np.percentile(plane[::4, ::4], 3)) * random.uniform(0, 1.3)
    return plane * (1 - loss) + loss * noise_floor * (1 + random.uniform(0, 0.5) * sample_noise(random, 200))


def vary_device(random: Generator, plane: np.ndarray) -> np.ndarray:
    """Return a picture with other levels and a mildly uneven signal, which leaves the whole field gradable."""
    black_level = random.uniform(-0.12, 0.12)
    plane = (plane - black_level).clip(0, 1) ** sample_log_uniform(random, 0.65, 1.5) * random.uniform(0.6, 1.4)
    plane *= np.exp(random.uniform(0, 0.2) * sample_noise(random, 4))
    return tint(plane, WHITE if random.random() < 0.9 else np.array([1, random.uniform(0.6, 1), random.random()]))


def add_blink(random: Generator, picture: np.ndarray) -> Occlusion:
    is_lost = np.zeros(SHAPE, bool)
    for _ in range(random.integers(1, 3)):
        is_lost |= abs(Y - random.uniform(-1, 1)) < sample_log_uniform(random, 0.015, 0.45)
    level = random.choice([0, 0, 0, random.uniform(0, 0.08), random.uniform(0.6, 1)])
    fill = float(level) * (1 + random.uniform(0, 0.3) * sample_noise(random, 200))
    return np.where(is_lost[..., None], fill[..., None], picture), is_lost


def add_motion_lines(random: Generator, picture: np.ndarray) -> Occlusion:
    opacities = np.zeros((SHAPE[0], 1), np.float32)
    for _ in range(round(sample_log_uniform(random, 1, 24))):
        distances = abs(np.arange(SHAPE[0])[:, None] - random.uniform(0, SHAPE[0]))
        opacities += (sample_log_uniform(random, 0.4, 2) + 0.5 - distances).clip(0, 1)
    opacity = np.tile(opacities.clip(0, 1), (1, SHAPE[1]))
    brightness = random.uniform(0.65, 1) * (1 + random.uniform(0, 0.2) * sample_noise(random, 128))
    return multiply(picture, 1 - opacity) + tint(opacity * brightness, WHITE), opacity > 0.25


def add_shadow(random: Generator, picture: np.ndarray) -> Occlusion:
    """Attenuate the large vessels together with the capillaries."""
    if random.random() < 0.7:
        along = sample_axes(random)[0] if random.random() < 0.6 else Y * int(random.choice([-1, 1]))
        distance = along - random.uniform(-0.1, 0.75) + random.uniform(0, 0.1) * sample_noise(random, 4)
        coverage = compute_ramp(distance, sample_log_uniform(random, 0.02, 0.5))
    else:
        coverage = compute_ramp(
            1 - sample_blob_distance(random, random.uniform(0.4, 0.8), 1.1), random.uniform(0.3, 0.8)
        )
    depth = random.uniform(0.68, 1) * coverage
    return multiply(picture, 1 - depth), depth > MAX_GRADABLE_SHADOW


ARTEFACTS = (add_blink, add_motion_lines, add_shadow)
