"""Drawn vessels whose measurements are known, for the tests of `retina_vessels.measurement`."""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree

from custom_nets.types import CropGeometry, Ellipse, Landmarks, PixelSpacing, Point, ScoreMap
from retina_vessels.measurement.registry import measure_retina
from retina_vessels.measurement.retina import build_retina
from retina_vessels.types import Segmentation, Structure

SIZE = 400
Y, X = np.indices((SIZE, SIZE)) + 0.5


def make_retina(mask, fov_mask=None, spacing_um=None, landmarks=None, masks=None, artery_scores=None, **options):
    segmentation = Segmentation(
        {Structure.VESSEL: mask, **(masks or {})},
        np.ones(mask.shape, bool) if fov_mask is None else fov_mask,
        landmarks=landmarks or Landmarks(),
        artery_scores=artery_scores,
    )
    return build_retina(segmentation, PixelSpacing(*spacing_um) if spacing_um else None, **options)


def measure_mask(mask, *arguments, **options):
    return measure_retina(make_retina(mask, *arguments, **options)).values


def get_direction(degrees):
    return np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])


def draw_bar(start, length, degrees, width, size=SIZE):
    """A rectangle that runs from the point `start`."""
    y, x = np.ogrid[0.5:size, 0.5:size]
    cosine, sine = get_direction(degrees)
    along = (x - start[0]) * cosine + (y - start[1]) * sine
    across = (y - start[1]) * cosine - (x - start[0]) * sine
    return (along >= 0) & (along < length) & (abs(across) < width / 2)


def draw_centred_bar(length, degrees, width):
    return draw_bar((200.3, 200.2) - length / 2 * get_direction(degrees), length, degrees, width)


def draw_path(points, width, shape):
    """The pixels within half of `width` of the closely spaced `points`."""
    candidates = cv2.polylines(np.zeros(shape, np.uint8), [points.astype(np.int32)], False, 1, int(width) + 4)
    rows, columns = np.nonzero(candidates)
    mask = np.zeros(shape, bool)
    mask[rows, columns] = KDTree(points).query(np.column_stack([columns, rows]) + 0.5)[0] < width / 2
    return mask


def make_sine(wavelength, amplitude, period_count, degrees=0):
    """Return a sine's closely spaced points, and the shape of an image that contains them with a 40 pixel margin."""
    x = np.linspace(0, period_count * wavelength, 3000)
    y = amplitude * np.sin(2 * np.pi * x / wavelength)
    points = np.outer(x, get_direction(degrees)) + np.outer(y, get_direction(degrees + 90))
    points += 40.3 - points.min(0)
    return points, tuple((points.max(0)[::-1] + 40).astype(int))


def make_score_map(values):
    """Artery scores at the image's own resolution."""
    box = (slice(0, values.shape[0]), slice(0, values.shape[1]))
    return ScoreMap(values.astype(np.float32), CropGeometry(box, values.shape, values.shape))


EYE_SIZE = 900
DISC = Ellipse(Point(450, 450), 160, 160, 0)
ARTERY_WIDTHS = (11, 10, 9, 8, 7, 6)
VEIN_WIDTHS = (15, 13, 12, 10, 9, 8)


def draw_radial_vessels(widths, first_degrees):
    """Straight vessels 60° apart, from the margin of `DISC` to beyond zone C."""
    mask = np.zeros((EYE_SIZE, EYE_SIZE), bool)
    for index, width in enumerate(widths):
        degrees = first_degrees + 60 * index
        mask |= draw_bar(DISC.centre + 80 * get_direction(degrees), 340, degrees, width, EYE_SIZE)
    return mask


def measure_classes(artery_mask, vein_mask, landmarks=None, **options):
    masks = {Structure.ARTERY: artery_mask, Structure.VEIN: vein_mask}
    retina = make_retina(artery_mask | vein_mask, landmarks=landmarks or Landmarks(DISC), masks=masks, **options)
    return measure_retina(retina)
