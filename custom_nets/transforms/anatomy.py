"""Postprocessing for a network whose outputs are artery, vein, disc and fovea."""

import math

import cv2
import numpy as np
from monai.transforms import Transform
from scipy.special import expit, logit

from custom_nets.errors import InputError
from custom_nets.imaging.disc import fit_disc, rasterize_ellipse
from custom_nets.metrics.overlap import compute_overlap_scores
from custom_nets.transforms.item import Item
from custom_nets.transforms.metrics import Scored
from custom_nets.transforms.restoring import RestoreToInputd
from custom_nets.types import Anatomy, CropGeometry, Ellipse, Landmarks, Point, ScoreMap

VESSEL_CLASSES = ("artery", "vein")
ANATOMY_OUTPUTS = (*VESSEL_CLASSES, "disc", "fovea")
MIN_DISC_DIAMETER = 0.04  # of the field's diameter
FOVEA_SMOOTHING = 0.01  # of the field's diameter
PEAK_KERNEL = np.ones((3, 3), np.uint8)
FOVEA_PEAK_FRACTION = 0.3  # of the peak, above which pixels enter the centroid
MAX_SECOND_PEAK_RATIO = 0.8  # to the best peak's score; above it, the fovea is ambiguous
FOVEA_DISTANCE_RANGE = (1.4, 4.5)  # disc diameters from the disc's centre
USUAL_FOVEA_DISTANCE = 2.5
FOVEA_LOG_DISTANCE_SPREAD = 0.25  # over twice the standard deviation between eyes
FOVEA_ANGLE_SPREAD = math.radians(20)  # from the horizontal
MIN_FOVEA_ANGLE_PRIOR = 0.3  # the image may be rotated


def _compute_fovea_prior(offsets: np.ndarray) -> np.ndarray:
    """The relative plausibility of a fovea at each offset from the disc, given as x + iy in disc diameters."""
    distances = abs(offsets)
    angles = np.arctan2(abs(offsets.imag), abs(offsets.real))
    distance_prior = np.exp(-0.5 * (np.log(distances / USUAL_FOVEA_DISTANCE) / FOVEA_LOG_DISTANCE_SPREAD) ** 2)
    return distance_prior * np.exp(-0.5 * (angles / FOVEA_ANGLE_SPREAD) ** 2).clip(min=MIN_FOVEA_ANGLE_PRIOR)


def _select_fovea_region(probability: np.ndarray, threshold: float, offsets: np.ndarray | None) -> np.ndarray | None:
    """The mask around the best peak above `threshold`, or None if there is none or it is ambiguous."""
    rows, columns = np.nonzero((probability > threshold) & (probability == cv2.dilate(probability, PEAK_KERNEL)))
    if not len(rows):
        return None
    scores = probability[rows, columns]
    if offsets is not None:  # haemorrhages and shadows give peaks that are as high as the fovea's
        scores *= _compute_fovea_prior(offsets[rows, columns])
    peak = rows[scores.argmax()], columns[scores.argmax()]
    components = cv2.connectedComponents((probability > FOVEA_PEAK_FRACTION * probability[peak]).view(np.uint8))[1]
    region = components == components[peak]
    return None if scores[~region[rows, columns]].max(initial=0) > MAX_SECOND_PEAK_RATIO * scores.max() else region


class ExtractAnatomyd(Transform):
    """Add `anatomy`, an `Anatomy`, from the logits at `pred`. Nothing is resized to the image's size.

    Args:
        fovea_threshold: the fovea is None if the peak of its smoothed probability is lower, or is ambiguous.
        disc_threshold: the probability at the disc's outline.
    """

    def __init__(self, fovea_threshold: float = 0.2, disc_threshold: float = 0.5) -> None:
        self.fovea_threshold = fovea_threshold
        self.disc_threshold = disc_threshold

    def _locate_fovea(
        self, probability: np.ndarray, disc: Ellipse | None, geometry: CropGeometry, field_diameter: float
    ) -> Point | None:
        scale = float(geometry.scale.mean())
        smoothed = cv2.GaussianBlur(probability, (0, 0), FOVEA_SMOOTHING * field_diameter / scale)
        x, y = (np.arange(size, dtype=np.float32) + 0.5 for size in probability.shape[::-1])
        offsets = None
        if disc:
            disc_x, disc_y = geometry.to_network(np.array(disc.centre)).tolist()
            offsets = (x - disc_x + 1j * (y[:, None] - disc_y)) * (scale / disc.diameter)
            distances = abs(offsets)
            smoothed *= (distances > FOVEA_DISTANCE_RANGE[0]) & (distances < FOVEA_DISTANCE_RANGE[1])
        if (region := _select_fovea_region(smoothed, self.fovea_threshold, offsets)) is None:
            return None
        weights = smoothed * region
        centroid = np.array([weights.sum(0) @ x, weights.sum(1) @ y]) / weights.sum()
        return Point(*geometry.to_image(centroid).tolist())

    def __call__(self, data: Item) -> Item:
        if len(data["pred"]) != len(ANATOMY_OUTPUTS):
            raise InputError(f"the network has {len(data['pred'])} output channels, expected {ANATOMY_OUTPUTS}")
        artery_logits, vein_logits, disc_logits, fovea_logits = data["pred"].float().cpu().numpy()
        geometry = data["geometry"]
        field_diameter = data["field_of_view"].diameter
        fov_mask = data["fov_mask"][0].cpu().numpy()
        disc = fit_disc(expit(disc_logits - float(logit(self.disc_threshold))) * fov_mask, fov_mask, geometry)
        if disc and disc.diameter < MIN_DISC_DIAMETER * field_diameter:
            disc = None
        fovea = self._locate_fovea(expit(fovea_logits) * fov_mask, disc, geometry, field_diameter)
        return {**data, "anatomy": Anatomy(ScoreMap(artery_logits - vein_logits, geometry), Landmarks(disc, fovea))}


class RestoreAnatomyd(Transform):
    """After `ExtractAnatomyd`: `pred` becomes the mask of arteries and veins, and `classes` has artery, vein and disc.

    Args:
        restore: maps the artery and vein logits to the image. Its classes must be those two.
    """

    def __init__(self, restore: RestoreToInputd) -> None:
        self.restore = restore

    def __call__(self, data: Item) -> Item:
        result = self.restore({**data, "pred": data["pred"][: len(VESSEL_CLASSES)]})
        disc_mask = rasterize_ellipse(data["anatomy"].landmarks.disc, data["geometry"].image_size)
        return {**result, "classes": result["classes"] | {"disc": disc_mask & result["image_fov_mask"]}}


class ScoreAnatomyd(Scored):
    """`Scored` on arteries and veins, with `dice_disc` outside the labelled vessels: NaN without a disc label."""

    def __call__(self, data: Item) -> Item:
        vessel_labels = data["label"][: len(VESSEL_CLASSES)]
        disc_label = data["label"][len(VESSEL_CLASSES) :].any(0).numpy()
        vessel_masks = {name: data["classes"][name] for name in VESSEL_CLASSES}
        result = super().__call__({**data, "label": vessel_labels, "classes": vessel_masks})
        disc_dice = math.nan
        if disc_label.any():
            disc_mask = data["classes"]["disc"] & ~vessel_labels.any(0).numpy()
            disc_dice = compute_overlap_scores(disc_mask, disc_label)["dice"]
        return {**result, **data, "scores": result["scores"] | {"dice_disc": disc_dice}}
