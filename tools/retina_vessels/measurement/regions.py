"""The named regions that features are measured in, and where each lies on a given retina."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from custom_nets.enums import Laterality
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.geometry import AnnularSector, Side
from retina_vessels.types import Structure

if TYPE_CHECKING:
    from retina_vessels.measurement.retina import Retina

RING_COUNT = 3
ZONE_INNER_RADIUS = 1.0  # disc diameters from the disc's centre, as are the next two
ZONE_B_OUTER_RADIUS = 1.5
ZONE_C_OUTER_RADIUS = 2.5
MIN_ZONE_VISIBLE_FRACTION = 0.7
ETDRS_RADII_MM = (0.0, 0.5, 1.5, 3.0)
MEAN_DISC_FOVEA_DISTANCE_MM = 4.76  # Jonas et al. 2015
MIN_VISIBLE_FRACTION = 0.5  # of an ETDRS sector, or of a ring in millimetres


@dataclass(frozen=True)
class Region:
    name: str
    """The part of a column's name that stands for the region."""
    title: str
    locate: Callable[[Retina], AnnularSector]
    """Returns the region's shape in grid coordinates, or raises `UndefinedValueError`."""
    requires: tuple[Structure, ...] = ()
    min_visible_fraction: float = 0.0
    """With less of its area inside the field of view, the region's values are empty."""
    out_of_view_note: str = ""
    placeholder: str = ""
    """Stands for the region's whole family in the manual's table."""


def _locate_field(retina: Retina) -> AnnularSector:
    return AnnularSector(retina.centre)


def _locate_ring(retina: Retina, index: int) -> AnnularSector:
    grid = retina.grid
    if retina.ring_diameters_mm is None:
        ring_width = grid.fov_mask.shape[1] / (2 * RING_COUNT)
        return AnnularSector(retina.centre, index * ring_width, (index + 1) * ring_width)
    if grid.pixel_size_um is None:
        raise UndefinedValueError("its scale is not known, so it has no rings in mm")
    radii = np.array([0, *retina.ring_diameters_mm]) * (500 / grid.pixel_size_um)
    ring = AnnularSector(retina.centre, radii[index], radii[index + 1])
    if ring.count_pixels(grid.fov_runs) < MIN_VISIBLE_FRACTION * ring.area:
        raise UndefinedValueError(f"ring {index + 1} is mostly out of view")
    return ring


def _locate_quadrant(retina: Retina, side: Side) -> AnnularSector:
    return AnnularSector(retina.centre, side=side)


def _locate_zone(retina: Retina, outer_radius: float) -> AnnularSector:
    diameter = retina.get_disc_diameter()
    return AnnularSector(retina.get_disc_centre(), ZONE_INNER_RADIUS * diameter, outer_radius * diameter)


def compute_etdrs_pixels_per_mm(retina: Retina) -> float:
    """Return the scale that the ETDRS grid is drawn at: the measured one, or else that of an average eye."""
    fovea = retina.get_fovea()
    if retina.grid.pixel_size_um is not None:
        return 1000 / retina.grid.pixel_size_um
    if retina.landmarks.disc is None:
        raise UndefinedValueError("the ETDRS grid needs a scale or the optic disc")
    return float(np.linalg.norm(fovea - retina.get_disc_centre())) / MEAN_DISC_FOVEA_DISTANCE_MM


def _locate_etdrs_ring(retina: Retina, index: int) -> AnnularSector:
    pixels_per_mm = compute_etdrs_pixels_per_mm(retina)
    inner_radius, outer_radius = np.multiply(ETDRS_RADII_MM[index : index + 2], pixels_per_mm)
    return AnnularSector(retina.get_fovea(), inner_radius, outer_radius)


def _locate_etdrs_sector(retina: Retina, index: int, direction: str) -> AnnularSector:
    ring = _locate_etdrs_ring(retina, index)
    if direction in ("superior", "inferior"):
        side = Side.UPPER if direction == "superior" else Side.LOWER
    elif retina.laterality is None:
        raise UndefinedValueError("its laterality is not known, so it has no nasal or temporal sectors")
    else:
        is_on_right = (direction == "nasal") == (retina.laterality is Laterality.RIGHT)
        side = Side.RIGHT if is_on_right else Side.LEFT
    return ring.select_side(side)


def _create_zone(letter: str, outer_radius: float) -> Region:
    return Region(
        name=f"zone_{letter.lower()}",
        title=f"zone {letter}",
        locate=partial(_locate_zone, outer_radius=outer_radius),
        requires=(Structure.DISC,),
        min_visible_fraction=MIN_ZONE_VISIBLE_FRACTION,
        out_of_view_note=f"zone {letter} is cut by the edge of the field",
    )


def _create_etdrs_region(name: str, locate: Callable[[Retina], AnnularSector], placeholder: str = "SECTOR") -> Region:
    return Region(
        name=f"etdrs_{name.replace(' ', '_')}",
        title=f"ETDRS {name}",
        locate=locate,
        min_visible_fraction=MIN_VISIBLE_FRACTION,
        out_of_view_note="ETDRS sectors that are mostly out of view are empty",
        placeholder=placeholder,
    )


FIELD = Region("field", "the field", _locate_field)
RINGS = tuple(
    Region(f"ring{index + 1}", f"ring {index + 1}", partial(_locate_ring, index=index), placeholder="RING")
    for index in range(RING_COUNT)
)
QUADRANTS = tuple(
    Region(
        side.name.lower(), f"{side.name.lower()} quadrant", partial(_locate_quadrant, side=side), placeholder="QUADRANT"
    )
    for side in (Side.UPPER, Side.RIGHT, Side.LOWER, Side.LEFT)
)

ZONE_B = _create_zone("B", ZONE_B_OUTER_RADIUS)
ZONE_C = _create_zone("C", ZONE_C_OUTER_RADIUS)

ETDRS_CENTRE = _create_etdrs_region("centre", partial(_locate_etdrs_ring, index=0))
ETDRS_INNER_RING = _create_etdrs_region("inner", partial(_locate_etdrs_ring, index=1), placeholder="")
ETDRS_OUTER_RING = _create_etdrs_region("outer", partial(_locate_etdrs_ring, index=2), placeholder="")
ETDRS_GRID = (
    ETDRS_CENTRE,
    *(
        _create_etdrs_region(f"{ring} {direction}", partial(_locate_etdrs_sector, index=index, direction=direction))
        for index, ring in ((1, "inner"), (2, "outer"))
        for direction in ("superior", "nasal", "inferior", "temporal")
    ),
)
"""The nine fields. The two whole rings are not among them."""
