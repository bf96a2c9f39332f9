"""The model that features measure: vessel layers, landmarks and scale on one grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from custom_nets.enums import Laterality
from custom_nets.imaging.disc import fit_disc, rasterize_ellipse
from custom_nets.types import CropGeometry, FieldOfView, FieldShape, Landmarks, PixelSpacing, Point, ScoreMap
from retina_vessels.measurement.class_masks import draw_class_masks
from retina_vessels.measurement.classification import classify_segments, measure_segment_coverage
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.feature import VESSEL_CLASSES
from retina_vessels.measurement.grid import Grid, build_grid
from retina_vessels.measurement.laterality import infer_from_fovea, infer_from_vessels, infer_without_disc
from retina_vessels.measurement.layer import ClassLayer, VesselLayer
from retina_vessels.measurement.units import Ruler
from retina_vessels.types import Segmentation, Structure

NO_DISC_NOTE = "it has no optic disc in view, so no zones"
MIN_CLASS_COVERAGE = 0.5  # of a segment's length, for a user's mask to give it a class


@dataclass(frozen=True, eq=False)
class Retina:
    """One image's anatomy. `masks`, `field_of_view` and `landmarks` are in image coordinates, the rest on `grid`."""

    masks: Mapping[str, np.ndarray]
    layers: Mapping[Structure, VesselLayer]
    grid: Grid
    field_of_view: FieldOfView | None
    spacing: PixelSpacing | None
    landmarks: Landmarks
    laterality: Laterality | None
    centre: np.ndarray
    """The centre of the rings and quadrants."""
    ring_diameters_mm: tuple[float, ...] | None
    notes: tuple[str, ...]
    """Inconsistencies in the input, for the row's message."""
    quality_score: float | None

    @property
    def structures(self) -> frozenset[str]:
        """The structures that were segmented or given. A mask may be empty."""
        return frozenset(self.masks)

    def get_mask(self, structure: str) -> np.ndarray:
        """Return the (height, width) boolean mask of `structure`, which must be a key of `masks`."""
        return self.masks[structure]

    def get_disc_centre(self) -> np.ndarray:
        """Return the disc's centre in grid coordinates, or raise `UndefinedValueError`."""
        if self.landmarks.disc is None:
            raise UndefinedValueError(NO_DISC_NOTE)
        return self.grid.from_image(self.landmarks.disc.centre)

    def get_disc_diameter(self) -> float:
        """Return the mean of the disc's axes in grid pixels, or raise `UndefinedValueError`."""
        if self.landmarks.disc is None:
            raise UndefinedValueError(NO_DISC_NOTE)
        return self.grid.measure_diameter(self.landmarks.disc)

    def get_fovea(self) -> np.ndarray:
        """Return the fovea in grid coordinates, or raise `UndefinedValueError`."""
        if self.landmarks.fovea is None:
            was_searched_for = not self.structures.isdisjoint(set(Structure) - {Structure.VESSEL, Structure.UNGRADABLE})
            raise UndefinedValueError("its fovea is not known" if was_searched_for else "")
        return self.grid.from_image(self.landmarks.fovea)

    def get_pixel_size(self, ruler: Ruler) -> float | None:
        """Return the side of a grid pixel in units of `ruler`, or None if it is not known."""
        pixel_size_um = self.grid.pixel_size_um
        match ruler:
            case Ruler.PIXEL:
                return 1
            case Ruler.MICROMETRE:
                return pixel_size_um
            case Ruler.MILLIMETRE:
                return None if pixel_size_um is None else pixel_size_um / 1000
            case Ruler.FIELD_SIZE:
                return 1 / self.grid.field_size
            case Ruler.DISC_DIAMETER:
                return None if self.landmarks.disc is None else 1 / self.get_disc_diameter()


def _locate_centre(grid: Grid, field_of_view: FieldOfView | None, centre: Point | None) -> np.ndarray:
    if centre is not None:
        return grid.from_image(centre)
    if field_of_view is not None and field_of_view.shape is FieldShape.CIRCLE:
        return grid.from_image(field_of_view.centre)
    return np.array(grid.cropped_fov_mask.shape[::-1]) / 2 * grid.stretch


def _classify_vessels(vessels: VesselLayer, artery_scores: ScoreMap) -> dict[Structure, VesselLayer]:
    is_artery = classify_segments(vessels, artery_scores)
    artery_mask, vein_mask = draw_class_masks(vessels, is_artery, artery_scores)
    return {
        Structure.ARTERY: ClassLayer(vessels.grid, artery_mask, vessels, is_artery),
        Structure.VEIN: ClassLayer(vessels.grid, vein_mask, vessels, ~is_artery),
    }


def _adopt_class_masks(
    vessels: VesselLayer, cropped_masks: Mapping[Structure, np.ndarray]
) -> dict[Structure, VesselLayer]:
    """Give each segment the class whose mask covers more of it. One that both cover alike has none."""
    grid = vessels.grid
    coverages = {name: measure_segment_coverage(vessels, grid.resample(mask)) for name, mask in cropped_masks.items()}
    layers: dict[Structure, VesselLayer] = {}
    for name, other_name in permutations(VESSEL_CLASSES):
        if name in coverages:
            is_in_class = coverages[name] > np.maximum(coverages.get(other_name, 0), MIN_CLASS_COVERAGE)
            layers[name] = ClassLayer(grid, cropped_masks[name], vessels, is_in_class)
    return layers


def _build_class_layers(
    vessels: VesselLayer, masks: Mapping[str, np.ndarray], artery_scores: ScoreMap | None
) -> dict[Structure, VesselLayer]:
    """Return the arteries and veins from `masks`, and a class that has no mask there from `artery_scores`."""
    cropped_masks = {name: vessels.grid.crop_gradable(masks[name]) for name in VESSEL_CLASSES if name in masks}
    if artery_scores is not None and len(cropped_masks) < len(VESSEL_CLASSES):
        classified = _classify_vessels(vessels, artery_scores)
        if not cropped_masks:
            return classified
        given_class, missing_class = VESSEL_CLASSES if Structure.ARTERY in cropped_masks else VESSEL_CLASSES[::-1]
        reassigned_mask = cropped_masks[given_class] & ~classified[given_class].cropped_mask
        cropped_masks[missing_class] = classified[missing_class].cropped_mask & ~reassigned_mask
    return _adopt_class_masks(vessels, cropped_masks)


def _infer_from_vessels(vessels: VesselLayer, landmarks: Landmarks, has_anatomy: bool) -> Laterality | None:
    grid = vessels.grid
    if disc := landmarks.disc:
        return infer_from_vessels(vessels.paths, grid.from_image(disc.centre), grid.measure_diameter(disc))
    if has_anatomy and landmarks.fovea:  # an angiogram has a fovea too, but need not show the arcades
        return infer_without_disc(vessels.paths, grid.from_image(landmarks.fovea))
    return None


def build_retina(
    segmentation: Segmentation,
    spacing: PixelSpacing | None = None,
    centre: Point | None = None,
    ring_diameters_mm: Sequence[float] | None = None,
    laterality: Laterality | None = None,
) -> Retina:
    """Build the model of a segmented image. Only the gradable part of its field of view is measured.

    An artery or vein mask is taken as it is; without it, `segmentation.artery_scores` classify the vessel mask.
    A disc mask gives the disc's ellipse, and the other way round.

    Args:
        spacing: without it, columns in metric units are empty.
        centre: of the rings and quadrants. Defaults to the centre of the field of view.
        ring_diameters_mm: the outer diameters of the three rings. Defaults to thirds of the field's width.
        laterality: the eye, if it is known from elsewhere. Defaults to what the disc, fovea and arcades show.
    """
    grid = build_grid(segmentation.fov_mask, spacing, segmentation.masks.get(Structure.UNGRADABLE))
    masks = dict(segmentation.masks)
    layers = {
        name: VesselLayer(grid, grid.crop_gradable(masks[name]))
        for name in (Structure.VESSEL, Structure.CAPILLARY)
        if name in masks
    }
    layers |= _build_class_layers(layers[Structure.VESSEL], masks, segmentation.artery_scores)
    for name in VESSEL_CLASSES:
        if name in layers and name not in masks:
            masks[name] = grid.uncrop(layers[name].cropped_mask)
            layers[name] = replace(layers[name], cropped_mask=masks[name][grid.box])  # a view releases the copy

    landmarks = segmentation.landmarks
    if Structure.DISC not in masks:
        if landmarks.disc is not None or segmentation.artery_scores is not None:
            masks[Structure.DISC] = rasterize_ellipse(landmarks.disc, grid.image_shape)
    elif landmarks.disc is None:
        geometry = CropGeometry(grid.box, grid.image_shape, grid.cropped_fov_mask.shape)
        disc = fit_disc(grid.crop(masks[Structure.DISC]), grid.cropped_fov_mask, geometry)
        landmarks = replace(landmarks, disc=disc)

    notes = []
    fovea_laterality = infer_from_fovea(landmarks)
    has_anatomy = segmentation.artery_scores is not None
    vessel_laterality = _infer_from_vessels(layers[Structure.VESSEL], landmarks, has_anatomy)
    detected_laterality = fovea_laterality or vessel_laterality
    # The network sometimes takes a shadow for the fovea. The arcades are more reliable, but a user's fovea stands.
    if has_anatomy and vessel_laterality and vessel_laterality != fovea_laterality:
        detected_laterality = vessel_laterality
        if fovea_laterality:
            landmarks = replace(landmarks, fovea=None)
            notes.append("the fovea was rejected, as the arcades bend away from it")
    if laterality and detected_laterality and laterality != detected_laterality:
        notes.append(f"it is listed as a {laterality} eye, but looks like a {detected_laterality} one")
    return Retina(
        masks=masks,
        layers=layers,
        grid=grid,
        field_of_view=segmentation.field_of_view,
        spacing=spacing,
        landmarks=landmarks,
        laterality=laterality or detected_laterality,
        centre=_locate_centre(grid, segmentation.field_of_view, centre),
        ring_diameters_mm=tuple(ring_diameters_mm) if ring_diameters_mm else None,
        notes=tuple(notes),
        quality_score=segmentation.quality_score,
    )
