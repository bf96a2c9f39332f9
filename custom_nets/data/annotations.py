"""Partial labels of an image, and their columns in split.csv."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from custom_nets.errors import InputError

GROUP_COLUMN = "sampling_group"


class PointLabel(NamedTuple):
    """The centre of a landmark and, if it is known, its diameter, in image pixels."""

    x: float
    y: float
    diameter: float | None = None


def parse_point(text: str, source: object) -> PointLabel:
    """Parse `x y` or `x y diameter`. `source` names the text's origin in the error message."""
    try:
        values = [float(token) for token in text.split()]
    except ValueError:
        values = []
    if len(values) not in (2, 3) or not all(math.isfinite(value) and value >= 0 for value in values):
        raise InputError(f"{source}: a point must be 'x y' or 'x y diameter' in pixels, got {text!r}")
    return PointLabel(*values)


@dataclass(frozen=True)
class Annotations:
    """What is known of an image besides its `label`."""

    masks: Mapping[str, Path] = field(default_factory=dict)
    """A binary mask for one output, by the output's name."""
    points: Mapping[str, PointLabel] = field(default_factory=dict)
    backgrounds: Mapping[str, Path] = field(default_factory=dict)
    """Masks of regions that belong to no output, such as lesions."""
    sampling_group: str = ""

    @property
    def paths(self) -> list[Path]:
        return [*self.masks.values(), *self.backgrounds.values()]

    @property
    def is_empty(self) -> bool:
        return not (self.paths or self.points)

    def covers_any(self, outputs: Collection[str]) -> bool:
        """Whether it has a mask or a point for one of `outputs`."""
        return any(name in self.masks or name in self.points for name in outputs)

    def to_columns(self, format_path: Callable[[Path], str]) -> dict[str, str]:
        columns = {f"mask:{name}": format_path(path) for name, path in self.masks.items()}
        columns |= {f"background:{name}": format_path(path) for name, path in self.backgrounds.items()}
        for name, point in self.points.items():
            columns[f"point:{name}"] = " ".join(f"{value:g}" for value in point if value is not None)
        if self.sampling_group:
            columns[GROUP_COLUMN] = self.sampling_group
        return columns

    @classmethod
    def from_columns(cls, row: Mapping[str, str], split_path: Path) -> Self:
        """Parse one row of `split_path`. Empty cells and other columns are ignored."""

        def select_cells(prefix: str) -> dict[str, str]:
            cells = {column: cell.strip() for column, cell in row.items() if column.startswith(prefix)}
            return {column.removeprefix(prefix): cell for column, cell in cells.items() if cell}

        return cls(
            {name: split_path.parent / cell for name, cell in select_cells("mask:").items()},
            {name: parse_point(cell, split_path) for name, cell in select_cells("point:").items()},
            {name: split_path.parent / cell for name, cell in select_cells("background:").items()},
            row.get(GROUP_COLUMN, "").strip(),
        )
