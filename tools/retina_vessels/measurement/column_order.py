"""The order of the columns in results.csv."""

from collections import Counter
from collections.abc import Sequence

from retina_vessels.measurement.feature import VESSEL_CLASSES, Column
from retina_vessels.measurement.regions import QUADRANTS, RINGS
from retina_vessels.types import Structure

_REGIONAL_PATTERNS = (
    "vessel_density_{}",
    "length_density_{}_scale_free",
    "length_density_{}_per_mm",
    "calibre_mean_{}_px",
    "calibre_mean_{}_um",
)
# Users' scripts may read these by position, so they stay first and in this order.
FIXED_COLUMN_NAMES = (
    "vessel_density",
    "fractal_dimension",
    "vessel_length_density",
    "component_count_normalized",
    "length_scale_free",
    "component_count_scale_free",
    "length_px",
    "length_mm",
    "length_density_per_mm",
    "calibre_mean_px",
    "calibre_mean_um",
    "calibre_mean_scale_free",
    "calibre_median_px",
    "calibre_median_um",
    "tortuosity_arc_chord",
    "tortuosity_curvature_per_px",
    "tortuosity_curvature_per_mm",
    "tortuosity_curvature_scale_free",
    "branch_points",
    "crossings",
    "end_points",
    *(f"density_calibre_{limits}px" for limits in ("under_4", "4_to_8", "8_to_16", "from_16")),
    *(f"density_calibre_{limits}um" for limits in ("under_25", "25_to_50", "50_to_100", "from_100")),
    *(pattern.format(region.name) for pattern in _REGIONAL_PATTERNS for region in (*RINGS, *QUADRANTS)),
    "field_area_px",
    "field_area_mm2",
    "pixel_size_um",
)
_ANGIOGRAM_STRUCTURES = {Structure.CAPILLARY, Structure.FAZ}


def _get_group_index(column: Column) -> int:
    """Landmarks come first, then all vessels, CRAE and CRVE, the other columns of each class, and angiograms'."""
    if column.requires & _ANGIOGRAM_STRUCTURES:
        return 4
    if column.layer in VESSEL_CLASSES:
        return 2 if column.layer is column.feature.layer else 3
    return 1 if column.is_measurement and Structure.DISC not in column.requires else 0


def sort_columns(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Return the fixed columns, then the others in groups, each in order of declaration."""
    duplicates = [name for name, count in Counter(column.name for column in columns).items() if count > 1]
    if duplicates:
        raise ValueError(f"column names must be unique, got more than one of {duplicates}")
    columns_by_name = {column.name: column for column in columns}
    fixed_columns = [columns_by_name.pop(name) for name in FIXED_COLUMN_NAMES]
    return (*fixed_columns, *sorted(columns_by_name.values(), key=_get_group_index))
