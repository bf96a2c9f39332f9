"""The regions' boundaries, for overlays."""

from contextlib import suppress

import numpy as np

from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.geometry import AnnularSector, Side
from retina_vessels.measurement.regions import ETDRS_INNER_RING, ETDRS_OUTER_RING, ZONE_B, ZONE_C
from retina_vessels.measurement.retina import Retina


def _convert_outlines(retina: Retina, shapes: list[AnnularSector]) -> list[np.ndarray]:
    return [retina.grid.to_image(outline) for shape in shapes for outline in shape.compute_outlines()]


def compute_zone_outlines(retina: Retina) -> list[np.ndarray]:
    """Return the circles that bound zones B and C, as closed polygons of image points. Empty without a disc."""
    with suppress(UndefinedValueError):
        zone_b, zone_c = ZONE_B.locate(retina), ZONE_C.locate(retina)
        return _convert_outlines(retina, [zone_b, AnnularSector(zone_c.centre, 0, zone_c.outer_radius)])
    return []


def compute_etdrs_outlines(retina: Retina) -> list[np.ndarray]:
    """Return the ETDRS grid's eight sectors, as closed polygons of image points. Empty if it cannot be placed."""
    with suppress(UndefinedValueError):
        rings = [ETDRS_INNER_RING.locate(retina), ETDRS_OUTER_RING.locate(retina)]
        return _convert_outlines(retina, [ring.select_side(side) for ring in rings for side in Side])
    return []
