"""The scale options of `segment` and `measure`, and an image's resulting pixel spacing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from custom_nets.errors import InputError
from retina_vessels.types import ImageMetadata

if TYPE_CHECKING:  # `--help` must not import NumPy
    from custom_nets.types import PixelSpacing

MAX_COORDINATE = 1e6
# A value outside its range is nearly always in the wrong unit.
PLAUSIBLE_RANGES = {
    "pixel_size_um": (0.1, 1000),
    "field_mm": (0.1, 100),
    "axial_length_mm": (14, 40),
    "assumed_axial_length_mm": (14, 40),
    "rings_mm": (0.01, 100),
    **{f"{point}_{axis}": (0, MAX_COORDINATE) for point in ("centre", "disc", "fovea") for axis in "xy"},
    "disc_diameter": (5, MAX_COORDINATE),
}
PLAUSIBLE_FILE_FIELD_MM = (0.1, 50)
CORNEA_TO_PRINCIPAL_POINT_MM = 1.82  # Bennett, Rudnicka and Edgar, 1994
DEFAULT_AXIAL_LENGTH_MM = 23.95


def parse_number(name: str, value: str | float) -> float:
    """The value of the setting `name`, which must be a number in its plausible range."""
    minimum, maximum = PLAUSIBLE_RANGES[name]
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if isinstance(value, bool) or not minimum <= number <= maximum:
        raise InputError(f"{name} must be a number from {minimum} to {maximum:g}, not {value!r}")
    return number


def is_plausible_spacing(spacing: PixelSpacing, field_width_px: float) -> bool:
    """Whether an eye can have this scale. Files often state a placeholder, such as 1 mm or 96 dots per inch."""
    minimum, maximum = PLAUSIBLE_FILE_FIELD_MM
    return all(minimum <= size_um * field_width_px / 1000 <= maximum for size_um in spacing)


def _parse_rings(rings_mm: Sequence[float] | str) -> tuple[float, ...]:
    values = rings_mm.split(",") if isinstance(rings_mm, str) else rings_mm
    diameters = [parse_number("rings_mm", value) for value in values]
    if len(diameters) != 3 or sorted(set(diameters)) != diameters:
        raise InputError(f"rings_mm must be three increasing diameters, such as 1,3,6, not {rings_mm!r}")
    return tuple(diameters)


@dataclass(frozen=True)
class ScaleOptions:
    """The field names are keys of run.json."""

    pixel_size_um: float | None = None
    field_mm: float | None = None
    assumed_axial_length_mm: float = DEFAULT_AXIAL_LENGTH_MM
    rings_mm: tuple[float, ...] | None = None

    @classmethod
    def parse(
        cls,
        pixel_size_um: float | None,
        field_mm: float | None,
        assumed_axial_length_mm: float,
        rings_mm: Sequence[float] | str | None,
    ) -> Self:
        """Validate the caller's values, which may be text."""
        if pixel_size_um is not None and field_mm is not None:
            raise InputError("give pixel_size_um or field_mm, not both")
        return cls(
            None if pixel_size_um is None else parse_number("pixel_size_um", pixel_size_um),
            None if field_mm is None else parse_number("field_mm", field_mm),
            parse_number("assumed_axial_length_mm", assumed_axial_length_mm),
            None if rings_mm is None else _parse_rings(rings_mm),
        )

    def resolve_spacing(
        self, metadata: ImageMetadata, file_spacing: PixelSpacing | None, field_width_px: float
    ) -> tuple[PixelSpacing | None, str]:
        """The spacing and its `scale_source`. The table takes precedence over the options, and they over the file."""
        from custom_nets.types import PixelSpacing

        spacing = file_spacing
        source = "file" if file_spacing else ""
        aspect_ratio = file_spacing.height_um / file_spacing.width_um if file_spacing else 1
        for name, pixel_size_um, field_mm in (
            ("option", self.pixel_size_um, self.field_mm),
            ("table", metadata.pixel_size_um, metadata.field_mm),
        ):
            if width_um := pixel_size_um or 1000 * (field_mm or 0) / field_width_px:
                spacing = PixelSpacing(width_um * aspect_ratio, width_um)
                source = name
        if not (spacing and metadata.axial_length_mm):
            return spacing, source
        assumed = metadata.assumed_axial_length_mm or self.assumed_axial_length_mm
        factor = (metadata.axial_length_mm - CORNEA_TO_PRINCIPAL_POINT_MM) / (assumed - CORNEA_TO_PRINCIPAL_POINT_MM)
        return PixelSpacing(spacing.height_um * factor, spacing.width_um * factor), f"{source} and axial length"
