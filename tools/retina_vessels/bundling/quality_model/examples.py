"""The network's training examples, whose labels follow from the artefacts that are simulated."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from retina_vessels.bundling.quality_model import angiograms, photographs
from retina_vessels.bundling.quality_model.non_retinal import draw_mask, draw_non_retinal_picture
from retina_vessels.bundling.quality_model.patterns import (
    SHAPE,
    blur,
    sample_field,
    sample_log_uniform,
    sample_noise,
    tint,
    warp_randomly,
)
from retina_vessels.bundling.quality_model.sources import PHOTOGRAPH_LAYOUTS, SourceImage
from retina_vessels.inference.quality.thumbnail import Thumbnail

KIND_PROBABILITIES = {
    "chasedb1": 0.09,
    "hrf": 0.08,
    "idrid": 0.28,
    "rossa": 0.22,
    "octa_synthetic": 0.08,
    "mask": 0.02,
    "non_retinal": 0.23,
}
ARTEFACT_COUNT_PROBABILITIES = (0.35, 0.52, 0.13)
MARGIN_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # an artefact's edge passes for a vessel
MAX_BLUR_SIGMA = 2.5
MAX_RELATIVE_NOISE = 0.25
MAX_HAZE = 0.8

type Artefact = Callable[[Generator, np.ndarray], photographs.Occlusion]


class Example(NamedTuple):
    thumbnail: Thumbnail
    ungradable: np.ndarray
    is_retina: bool
    degradation: float


def _add_artefacts(random: Generator, picture: np.ndarray, artefacts: Sequence[Artefact]) -> photographs.Occlusion:
    ungradable = np.zeros(SHAPE, bool)
    for _ in range(random.choice(len(ARTEFACT_COUNT_PROBABILITIES), p=ARTEFACT_COUNT_PROBABILITIES)):
        picture, mask = artefacts[int(random.integers(len(artefacts)))](random, picture)
        ungradable |= mask
    return picture, ungradable


def _degrade(random: Generator, picture: np.ndarray) -> tuple[np.ndarray, float]:
    """Add blur, haze and noise, and return the severity of the worst, from 0 to 1."""
    blur_severity, haze_severity, noise_severity = (random.random(3) ** 1.5 * (random.random(3) < 0.22)).tolist()
    if blur_severity > 0.1:
        picture = blur(picture, MAX_BLUR_SIGMA * blur_severity)
    if haze := MAX_HAZE * haze_severity:
        picture = cv2.addWeighted(picture, 1 - haze, cv2.blur(picture, (61, 61)), haze, 0)
    if noise_severity:
        deviation = MAX_RELATIVE_NOISE * noise_severity**2 * float(picture[::8, ::8, 1].mean())
        picture = picture + tint(sample_noise(random, SHAPE[0]), np.full(3, deviation))
    return picture, max(blur_severity, haze_severity, noise_severity)


def _frame_photograph(random: Generator, source: SourceImage) -> tuple[np.ndarray, np.ndarray]:
    """Return the picture and its field, as they are or as a camera with a narrower angle would see them."""
    picture, fov_mask = source.thumbnail.pixels * np.float32(1 / 255), source.thumbnail.fov_mask
    if random.random() < 0.35:
        return picture, fov_mask
    warped = warp_randomly(random, np.dstack([picture, fov_mask]), random.uniform(1, 1.6))
    return np.ascontiguousarray(warped[..., :3]), (warped[..., 3] > 0.9) & sample_field(random, 0.9)


def _create_angiogram(random: Generator, source: SourceImage, has_large_vessel_label: bool) -> np.ndarray:
    assert source.vessels is not None
    plane, vessels = (values * np.float32(1 / 255) for values in (source.thumbnail.pixels[..., 0], source.vessels))
    if not has_large_vessel_label:
        vessels = cv2.morphologyEx(vessels, cv2.MORPH_OPEN, np.ones((2, 2))) ** 4
    if random.random() < 0.15:
        plane, vessels = angiograms.remove_large_vessels(random, plane, vessels), 0 * vessels
    if random.random() < 0.35:
        plane = angiograms.add_nonperfusion(random, plane, vessels)
    if random.random() < 0.15:  # a wide field
        repeat_count = int(random.integers(2, 6))
        plane = cv2.resize(np.tile(plane, (repeat_count, repeat_count)), SHAPE, interpolation=cv2.INTER_AREA)
    if random.random() < 0.4:
        plane = warp_randomly(random, plane, sample_log_uniform(random, 1, 2))
    if random.random() < 0.1:  # a strip, which the thumbnail stretches
        plane = cv2.resize(plane[: random.integers(80, 200)], SHAPE)
    return angiograms.vary_device(random, plane)


def _create_non_retinal_picture(random: Generator) -> np.ndarray:
    """A third have a photograph's colours and artefacts and a third are grey, so that neither is a cue."""
    picture = draw_non_retinal_picture(random)
    if (choice := random.integers(3)) == 0:
        picture = photographs.vary_camera(random, picture + 0.1)
        return _add_artefacts(random, picture, photographs.ARTEFACTS)[0] if random.random() < 0.5 else picture
    return tint(picture[..., 1], np.ones(3)) if choice == 1 else picture


def create_example(random: Generator, sources: Mapping[str, Sequence[SourceImage]]) -> Example:
    """Return a random example from `sources`, which are by layout."""

    def sample_source(layout: str) -> SourceImage:
        return sources[layout][int(random.integers(len(sources[layout])))]

    kind = str(random.choice(list(KIND_PROBABILITIES), p=list(KIND_PROBABILITIES.values())))
    ungradable, degradation = np.zeros(SHAPE, bool), 0.0
    if kind in PHOTOGRAPH_LAYOUTS:
        picture, fov_mask = _frame_photograph(random, sample_source(kind))
        picture, degradation = _degrade(random, photographs.vary_camera(random, picture))
        picture, ungradable = _add_artefacts(random, picture, photographs.ARTEFACTS)
        ungradable = cv2.dilate(ungradable.view(np.uint8), MARGIN_KERNEL) > 0
        if random.random() < 0.12:  # red-free
            picture = tint(picture[..., 1], np.ones(3))
    elif kind in sources:
        picture, degradation = _degrade(random, _create_angiogram(random, sample_source(kind), kind == "rossa"))
        picture, ungradable = _add_artefacts(random, picture, angiograms.ARTEFACTS)
        fov_mask = sample_field(random, 0.12)
    elif kind == "mask":
        vessels = sample_source(str(random.choice(["chasedb1", "hrf", "rossa"]))).vessels
        assert vessels is not None
        picture, fov_mask = draw_mask(random, vessels * np.float32(1 / 255)), sample_field(random, 0.4)
    else:
        picture, fov_mask = _create_non_retinal_picture(random), sample_field(random, 0.6)

    planes = [
        cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255),
        fov_mask.view(np.uint8),
        ungradable.view(np.uint8),
    ]
    if random.random() < 0.5:
        planes = [cv2.transpose(plane) for plane in planes]
    if (flip_code := int(random.integers(-1, 3))) < 2:
        planes = [cv2.flip(plane, flip_code) for plane in planes]
    return Example(Thumbnail(planes[0], planes[1] > 0), planes[2] > 0, kind in sources, degradation)
