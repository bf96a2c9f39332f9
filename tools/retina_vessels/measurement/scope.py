"""One layer within one region: the argument of every feature's `compute`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.geometry import AnnularSector
from retina_vessels.measurement.regions import Region
from retina_vessels.types import Structure

if TYPE_CHECKING:
    from retina_vessels.measurement.layer import VesselLayer
    from retina_vessels.measurement.paths import VesselPaths
    from retina_vessels.measurement.retina import Retina

UNGRADABLE_NOTE = "values with too little gradable area are empty"
VESSEL_NOUNS = {
    Structure.VESSEL: "vessels",
    Structure.ARTERY: "arteries",
    Structure.VEIN: "veins",
    Structure.CAPILLARY: "capillaries",
}


@dataclass(frozen=True, eq=False)
class Scope:
    """Caches what the features of one layer and region share. Lengths and areas are in grid pixels."""

    retina: Retina
    structure: Structure
    region: Region
    shape: AnnularSector
    area: int
    """The region's gradable area. It is never 0 for a measurement."""
    visible_area: int
    """The region's area inside the field of view, which is never 0."""

    @property
    def layer(self) -> VesselLayer:
        return self.retina.layers[self.structure]

    @cached_property
    def point_indices(self) -> np.ndarray:
        """The indices of the layer's centreline points that lie in the region."""
        is_member = self.layer.is_member[self.layer.graph.segment_indices]
        return np.flatnonzero(is_member & self.shape.contains(self.layer.centrelines.points))

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length of centreline that each point in the region represents."""
        return self.layer.centrelines.lengths[self.point_indices]

    @cached_property
    def calibres(self) -> np.ndarray:
        """The calibre at each point in the region."""
        return self.layer.centrelines.calibres[self.point_indices]

    @cached_property
    def paths(self) -> VesselPaths:
        """The layer's whole vessels, clipped to the region."""
        return self.layer.paths.select(self.shape.contains(self.layer.paths.points))

    def select_layer(self, structure: Structure) -> Self:
        """Return the same region on another layer."""
        return replace(self, structure=structure)

    def check_gradable(self, min_fraction: float) -> None:
        """Raise `UndefinedValueError` if too little of the region, or of its part in view, is gradable."""
        is_cut = self.region.min_visible_fraction and self.area < self.region.min_visible_fraction * self.shape.area
        if is_cut or self.area < min_fraction * self.visible_area:
            raise UndefinedValueError(UNGRADABLE_NOTE)

    def create_shortage_error(self) -> UndefinedValueError:
        """Return the error for a region with too few vessels to measure."""
        return UndefinedValueError(f"too few {VESSEL_NOUNS[self.structure]} for some values in {self.region.title}")

    def compute_mean(self, values: np.ndarray, weights: np.ndarray) -> float:
        """Return the weighted mean of `values`, or raise `UndefinedValueError` if every weight is 0."""
        if not weights.any():
            raise self.create_shortage_error()
        return float(np.average(values, weights=weights))

    def compute_median(self, values: np.ndarray, weights: np.ndarray) -> float:
        """Return the weighted median of `values`, or raise `UndefinedValueError` if every weight is 0."""
        if not weights.any():
            raise self.create_shortage_error()
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def build_scope(retina: Retina, structure: Structure, region: Region) -> Scope:
    """Locate `region` on `retina`. Raises `UndefinedValueError` if that fails or too little of it is in view."""
    shape = region.locate(retina)
    area = shape.count_pixels(retina.grid.fov_runs)
    if not area or (region.min_visible_fraction and area < region.min_visible_fraction * shape.area):
        raise UndefinedValueError(region.out_of_view_note)
    gradable_area = area if retina.grid.is_fully_gradable else shape.count_pixels(retina.grid.gradable_runs)
    return Scope(retina, structure, region, shape, gradable_area, area)
