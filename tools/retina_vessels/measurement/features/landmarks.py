"""Which eye it is, and where its disc and fovea are."""

from functools import partial

from retina_vessels.measurement.feature import Feature
from retina_vessels.measurement.regions import ZONE_B, ZONE_C, Region, compute_etdrs_pixels_per_mm
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import IMAGE_PX, PX, UM
from retina_vessels.types import Structure

AXES = ("x", "y")


def get_laterality(scope: Scope) -> str | None:
    laterality = scope.retina.laterality
    return None if laterality is None else laterality.value


def get_disc_coordinate(scope: Scope, axis_index: int) -> float:
    return scope.retina.grid.to_image(scope.retina.get_disc_centre())[axis_index]


def get_fovea_coordinate(scope: Scope, axis_index: int) -> float:
    return scope.retina.grid.to_image(scope.retina.get_fovea())[axis_index]


def compute_visible_fraction(scope: Scope, zone: Region) -> float:
    shape = zone.locate(scope.retina)
    return min(shape.count_pixels(scope.retina.grid.gradable_runs) / shape.area, 1.0)


def get_etdrs_scale_source(scope: Scope) -> str:
    compute_etdrs_pixels_per_mm(scope.retina)  # raises if the grid cannot be placed
    return "average eye" if scope.retina.spacing is None else "measured"


FEATURES = (
    Feature(
        name="laterality",
        title="Eye",
        definition="`left` or `right`: as the table or the file states, or else from the arcades and the fovea.",
        compute=get_laterality,
        is_measurement=False,
    ),
    *(
        Feature(
            name=f"disc_{axis}",
            title=f"Disc centre {axis}",
            definition="The centre of the ellipse fitted to the optic disc, from the image's top left corner.",
            compute=partial(get_disc_coordinate, axis_index=axis_index),
            units=(IMAGE_PX,),
            requires=(Structure.DISC,),
            is_measurement=False,
        )
        for axis_index, axis in enumerate(AXES)
    ),
    Feature(
        name="disc_diameter",
        title="Disc diameter",
        definition="The mean of the two axes of the ellipse fitted to the optic disc.",
        compute=lambda scope: scope.retina.get_disc_diameter(),
        units=(PX, UM),
        requires=(Structure.DISC,),
    ),
    *(
        Feature(
            name=f"fovea_{axis}",
            title=f"Fovea {axis}",
            definition="The fovea, from the image's top left corner.",
            compute=partial(get_fovea_coordinate, axis_index=axis_index),
            units=(IMAGE_PX,),
            is_measurement=False,
        )
        for axis_index, axis in enumerate(AXES)
    ),
    *(
        Feature(
            name=f"{zone.name}_visible",
            title=f"Visible fraction of {zone.title}",
            definition="The fraction of the zone's area that is in view and gradable.",
            compute=partial(compute_visible_fraction, zone=zone),
            requires=(Structure.DISC,),
            is_measurement=False,
        )
        for zone in (ZONE_B, ZONE_C)
    ),
    Feature(
        name="etdrs_scale",
        title="Scale of the ETDRS grid",
        definition="`measured`, or `average eye` if the grid takes the disc to be 4.76 mm from the fovea.",
        compute=get_etdrs_scale_source,
        is_measurement=False,
    ),
)
