"""The units of columns. A feature computes its value in grid pixels, and each unit converts that value."""

from dataclasses import dataclass
from enum import Enum, auto


class Ruler(Enum):
    """The length that counts as 1."""

    PIXEL = auto()
    MICROMETRE = auto()
    MILLIMETRE = auto()
    FIELD_SIZE = auto()
    DISC_DIAMETER = auto()


@dataclass(frozen=True)
class Unit:
    suffix: str
    """Appended to the column's name."""
    symbol: str
    ruler: Ruler = Ruler.PIXEL
    exponent: int = 0
    """The power of length: 1 for a length, 2 for an area, -1 for a curvature, and 0 if there is nothing to convert."""


UNITLESS = Unit("", "")
DEGREES = Unit("deg", "°")
IMAGE_PX = Unit("px", "px")
"""For a position in the image, which is not converted."""

PX = Unit("px", "px", Ruler.PIXEL, 1)
UM = Unit("um", "µm", Ruler.MICROMETRE, 1)
MM = Unit("mm", "mm", Ruler.MILLIMETRE, 1)
FIELD_SIZES = Unit("scale_free", "field sizes", Ruler.FIELD_SIZE, 1)
DISC_DIAMETERS = Unit("dd", "disc diameters", Ruler.DISC_DIAMETER, 1)

AREA_PX = Unit("px", "px", Ruler.PIXEL, 2)
AREA_MM2 = Unit("mm2", "mm²", Ruler.MILLIMETRE, 2)

PER_PX = Unit("per_px", "1/px", Ruler.PIXEL, -1)
PER_MM = Unit("per_mm", "1/mm", Ruler.MILLIMETRE, -1)
PER_FIELD_SIZE = Unit("scale_free", "per field size", Ruler.FIELD_SIZE, -1)
