"""Separating an image's foreground from a flat black, grey or white surround. Regions are uint8 masks."""

from itertools import takewhile
from typing import NamedTuple

import cv2
import numpy as np

CORNER_INSET_DIVISOR = 100  # of the shorter side
CORNER_SIDE_DIVISOR = 25
MAX_SURROUND_ROUGHNESS = 0.012  # of the intensity range
MAX_SURROUND_CHROMA = 0.1
MAX_CORNER_DIFFERENCE = 0.03
MIN_SURROUND_CORNERS = 2  # captions may cover the others
THRESHOLD_FRACTION = 0.08  # of the upper quartile of the distance from the surround's colour
THRESHOLD_NOISE_FACTOR = 4
MIN_THRESHOLD = 0.004
MIN_FOREGROUND_FRACTION = 0.03
MAX_NESTED_SURROUNDS = 6  # a photograph's black corners may lie within a framed white page
MIN_RECTANGLE_FILL = 0.97
MAX_CHANGED_FILL = 0.999
MIN_WHITE = 0.5
MIN_BORDER_FRACTION = 0.02
MAX_BORDER_DEVIATION = 0.006
MIN_BORDER_UNIFORMITY = 0.8

_SQUARE = np.ones((3, 3), np.uint8)
_FRAME_KERNEL = np.ones((13, 13), np.uint8)


class Foreground(NamedTuple):
    """What differs from one surround."""

    region: np.ndarray
    """The largest component, without holes."""
    other_regions: list[np.ndarray]
    """The other components of at least `MIN_FOREGROUND_FRACTION` of the surround's area."""


def compute_colour_distance(pixels: np.ndarray, colour: np.ndarray | float) -> np.ndarray:
    """Each pixel's largest difference from `colour` over the channels."""
    return np.maximum.reduce(abs(pixels - colour).transpose(2, 0, 1))


def fill_convex_hull(region: np.ndarray) -> np.ndarray:
    return cv2.fillConvexPoly(np.zeros_like(region), cv2.convexHull(cv2.findNonZero(region)), (1,))


def _crop_rectangle(thumbnail: np.ndarray, region: np.ndarray) -> np.ndarray | None:
    """The upright pixels of `region` if it is a rectangle at any angle, and otherwise None."""
    left, top, width, height = cv2.boundingRect(region)
    area = np.count_nonzero(region)
    if area >= MIN_RECTANGLE_FILL * width * height:
        return thumbnail[top : top + height, left : left + width]
    centre, size, angle = cv2.minAreaRect(cv2.findNonZero(region))
    if area < MIN_RECTANGLE_FILL * size[0] * size[1]:
        return None
    transform = np.asarray(cv2.getRotationMatrix2D(centre, angle, 1), float)
    transform[:, 2] += np.divide(size, 2) - centre
    return np.atleast_3d(cv2.warpAffine(thumbnail, transform, (max(1, int(size[0])), max(1, int(size[1])))))


def _estimate_surround(pixels: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The colour and the noise of the corners that are flat, colourless and alike, or None if too few are."""
    inset = min(pixels.shape[:2]) // CORNER_INSET_DIVISOR
    side = max(2, min(pixels.shape[:2]) // CORNER_SIDE_DIVISOR)
    ends = slice(inset, inset + side), slice(-inset - side, -inset or None)
    corners = [pixels[rows, columns].reshape(-1, pixels.shape[2]) for rows in ends for columns in ends]
    colours = np.array([np.median(corner, 0) for corner in corners])
    roughness = np.array([np.median(abs(corner - colour)) for corner, colour in zip(corners, colours, strict=True)])
    sample = pixels[::4, ::4]
    intensity_range = max(np.percentile(sample, 98) - colours.min() + 1e-6, np.ptp(sample) / 2)
    is_flat = (roughness < MAX_SURROUND_ROUGHNESS * intensity_range) & (np.ptp(colours, axis=1) < MAX_SURROUND_CHROMA)
    are_alike = (abs(colours[:, None] - colours).max(2) < MAX_CORNER_DIFFERENCE) & is_flat & is_flat[:, None]
    selected = are_alike[are_alike.sum(1).argmax()]
    if selected.sum() < MIN_SURROUND_CORNERS:
        return None
    return np.median(colours[selected], 0), roughness[selected].max()


def _remove_surround(thumbnail: np.ndarray, region: np.ndarray) -> Foreground | None:
    """What differs from a flat colour at the corners of `region`. None unless it is a rectangle with such corners."""
    rectangle = _crop_rectangle(thumbnail, region)
    if rectangle is None or (surround := _estimate_surround(rectangle)) is None:
        return None
    colour, noise = surround
    distance = compute_colour_distance(thumbnail, colour) * region
    upper_quartile = np.percentile(distance[region > 0][::7], 75)
    threshold = max(THRESHOLD_FRACTION * upper_quartile, THRESHOLD_NOISE_FACTOR * noise, MIN_THRESHOLD)
    foreground = cv2.morphologyEx((distance > threshold).astype(np.uint8), cv2.MORPH_OPEN, _SQUARE)
    contours = cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    largest_first = sorted(contours, key=cv2.contourArea, reverse=True)
    masks = (cv2.drawContours(np.zeros_like(region), [contour], 0, (1,), cv2.FILLED) for contour in largest_first)
    min_area = MIN_FOREGROUND_FRACTION * np.count_nonzero(region)
    regions = list(takewhile(lambda mask: np.count_nonzero(mask) > min_area, masks))
    return Foreground(regions[0], regions[1:]) if regions else None


def find_foregrounds(thumbnail: np.ndarray, region: np.ndarray | None = None) -> list[Foreground]:
    """The foreground of each nested surround in `region`, by default the whole frame, outermost first."""
    foregrounds: list[Foreground] = []
    if region is None:
        region = np.ones(thumbnail.shape[:2], np.uint8)
    while len(foregrounds) < MAX_NESTED_SURROUNDS and (foreground := _remove_surround(thumbnail, region)):
        foregrounds.append(foreground)
        is_unchanged = np.count_nonzero(foreground.region) > MAX_CHANGED_FILL * np.count_nonzero(region)
        # A line that is drawn around a page encloses the same region every time, until it is eroded.
        region = cv2.erode(foreground.region, _FRAME_KERNEL) if is_unchanged else foreground.region
    return foregrounds


def _has_blank_border(thumbnail: np.ndarray, region: np.ndarray) -> bool:
    """Whether the outside of `region` is uniform. An angiogram's corners may only lack flow, or lie in a vessel."""
    outside = thumbnail[cv2.dilate(fill_convex_hull(region), _SQUARE) == 0]
    if len(outside) <= MIN_BORDER_FRACTION * region.size:
        return False
    return (abs(outside - np.median(outside, 0)) < MAX_BORDER_DEVIATION).mean() > MIN_BORDER_UNIFORMITY


def find_bordered_region(thumbnail: np.ndarray, foreground: Foreground) -> np.ndarray | None:
    """The region inside an angiogram's blank border, or None if it has no border."""
    region, other_regions = foreground
    if _has_blank_border(thumbnail, region):
        return region
    # Bright vessels that reach a white border divide the scan into components, and cut off its corners.
    bounds = cv2.boundingRect(np.maximum.reduce([region, *other_regions]))
    rectangle = cv2.rectangle(np.zeros_like(region), bounds, (1,), cv2.FILLED)
    is_white_border = _has_blank_border(thumbnail, rectangle) and np.median(thumbnail[rectangle == 0]) > MIN_WHITE
    return rectangle if is_white_border else None
