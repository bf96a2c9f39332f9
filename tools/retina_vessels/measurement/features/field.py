"""The field of view and the scale that the measurements used, and the image's quality."""

from retina_vessels.measurement.feature import Feature
from retina_vessels.measurement.units import AREA_MM2, AREA_PX, UM

FEATURES = (
    Feature(
        name="field_area",
        title="Field area",
        definition="The area of the field of view.",
        compute=lambda scope: scope.visible_area,
        units=(AREA_PX, AREA_MM2),
        is_measurement=False,
    ),
    Feature(
        name="pixel_size",
        title="Pixel size",
        definition="The side of a pixel, or its shorter side if it is not square.",
        compute=lambda scope: 1.0,
        units=(UM,),
        is_measurement=False,
    ),
    Feature(
        name="quality_score",
        title="Quality score",
        definition="The image's quality, from 0 for an unusable image or one that is no retina to 1.",
        compute=lambda scope: scope.retina.quality_score,
        is_measurement=False,
    ),
    Feature(
        name="gradable_fraction",
        title="Gradable fraction",
        definition="The fraction of the field that is measured: all but shadows, glare, lids, lashes and scan faults.",
        compute=lambda scope: scope.area / scope.visible_area,
        is_measurement=False,
    ),
)
