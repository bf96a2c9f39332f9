"""An angiogram's perfusion, from its mask of vessels of any calibre."""

import numpy as np

from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.feature import MIN_GRADABLE_FOR_TOTALS, Feature, Variants
from retina_vessels.measurement.features.density import compute_vessel_density
from retina_vessels.measurement.regions import ETDRS_GRID, ETDRS_INNER_RING, ETDRS_OUTER_RING, RINGS
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import AREA_MM2, PER_MM, PER_PX
from retina_vessels.types import Structure

NONPERFUSION_DISTANCE_UM = 30


def _get_tissue_outside_large_vessels(scope: Scope) -> np.ndarray:
    large_vessels = scope.retina.layers[Structure.VESSEL].mask
    if large_vessels.any() and np.array_equal(large_vessels, scope.layer.mask):
        raise UndefinedValueError("it has no mask of the large vessels alone, so they cannot be excluded")
    tissue = scope.retina.grid.gradable_mask & ~large_vessels
    if not tissue.any():
        raise UndefinedValueError("large vessels cover the whole field")
    return tissue


def compute_capillary_perfusion_density(scope: Scope) -> float:
    return float(scope.layer.mask[_get_tissue_outside_large_vessels(scope)].mean())


def compute_capillary_length_density(scope: Scope) -> float:
    tissue = _get_tissue_outside_large_vessels(scope)
    centrelines = scope.layer.centrelines
    columns, rows = centrelines.points.astype(np.intp).clip(0, np.subtract(tissue.shape[::-1], 1)).T
    return float(centrelines.lengths[tissue[rows, columns]].sum()) / np.count_nonzero(tissue)


def compute_nonperfusion_area(scope: Scope) -> int:
    from retina_vessels.measurement.gaps import compute_distances

    grid = scope.retina.grid
    if grid.pixel_size_um is None:
        raise UndefinedValueError
    tissue = grid.gradable_mask
    if Structure.FAZ in scope.retina.masks:
        tissue = tissue & ~grid.resample(grid.crop(scope.retina.get_mask(Structure.FAZ)))
    may_be_perfused = scope.layer.mask | (grid.fov_mask & ~grid.gradable_mask)
    wall_distances = compute_distances(may_be_perfused) - 0.5  # a vessel's wall is half a pixel from its pixel centres
    return int(np.count_nonzero(tissue & (wall_distances > NONPERFUSION_DISTANCE_UM / grid.pixel_size_um)))


FEATURES = (
    Feature(
        name="perfusion_density",
        title="Perfusion density",
        definition="The fraction of the region's pixels in vessels of any calibre, with the FAZ counted as tissue.",
        compute=compute_vessel_density,
        layer=Structure.CAPILLARY,
        variants=(Variants(regions=(*RINGS, *ETDRS_GRID, ETDRS_INNER_RING, ETDRS_OUTER_RING)),),
    ),
    Feature(
        name="capillary_perfusion_density",
        title="Perfusion density without large vessels",
        definition="The fraction of the field's pixels outside the large vessels that are capillary.",
        compute=compute_capillary_perfusion_density,
        layer=Structure.CAPILLARY,
    ),
    Feature(
        name="capillary_length_density",
        title="Capillary length density",
        definition="The length of the centrelines outside the large vessels, divided by the area outside them.",
        compute=compute_capillary_length_density,
        units=(PER_PX, PER_MM),
        layer=Structure.CAPILLARY,
    ),
    Feature(
        name="nonperfusion_area",
        title="Non-perfusion area",
        definition=f"The area outside the FAZ that is over {NONPERFUSION_DISTANCE_UM} µm from any vessel.",
        compute=compute_nonperfusion_area,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
        units=(AREA_MM2,),
        layer=Structure.CAPILLARY,
    ),
)
