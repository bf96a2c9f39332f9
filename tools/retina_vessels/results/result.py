"""The Python API's result for one input."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from custom_nets.errors import InputError
from retina_vessels.results.analysis import Analysis
from retina_vessels.results.layers import LAYER_TITLES, Previews
from retina_vessels.results.schema import CLASS_PREFIX, MEASUREMENT_COLUMNS
from retina_vessels.types import Cell, Row, Status

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOTEBOOK_SIDE = 900


class PackedArrays(Mapping[str, np.ndarray]):
    """Arrays by name, with masks stored at one bit per pixel, so that a cohort's results fit in memory."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._mask_widths = {name: array.shape[1] for name, array in arrays.items() if array.dtype == bool}
        self._arrays = {name: np.packbits(array, 1) if array.dtype == bool else array for name, array in arrays.items()}

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self._mask_widths:
            return np.unpackbits(self._arrays[name], 1, self._mask_widths[name]).view(bool)
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


@lru_cache(maxsize=8)
def _read_array(path: Path, soft: bool, modified_ns: int) -> np.ndarray:
    from custom_nets.io.labels import read_label  # a finished cohort resumes without OpenCV and Pillow

    return read_label(path, soft)


class Result(Mapping[str, Cell]):
    """One row of results.csv, with its masks. It is a mapping, not a dataclass, so that pandas reads it as its row.

    Attributes:
        row: the values by column. One that is not known is None.
        out: the results directory, if there is one.
        arrays: the masks by column, if they were not saved under `out`.
    """

    def __init__(
        self,
        row: Row,
        out: Path | None = None,
        arrays: Mapping[str, np.ndarray] | None = None,
        previews: Previews | None = None,
    ) -> None:
        self.row = row
        self.out = out
        self.arrays = arrays or {}
        self._previews = previews

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> Self:
        """Return a result that keeps its masks and a small preview in memory."""
        from retina_vessels.results.previews import MAX_IN_MEMORY_SIDE, encode_previews

        previews = encode_previews(analysis.drawing, MAX_IN_MEMORY_SIDE) if analysis.drawing else None
        return cls(analysis.row, arrays=PackedArrays(analysis.arrays), previews=previews)

    def __getitem__(self, column: str) -> Cell:
        return self.row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self.row)

    def __len__(self) -> int:
        return len(self.row)

    def __repr__(self) -> str:
        return f"Result(file={self.file!r}, status={self.status!r}, message={self.message!r})"

    def _repr_jpeg_(self) -> bytes | None:
        """The picture that a notebook displays. Without one it displays `repr`."""
        from retina_vessels.results.rendering import draw_previews, encode_image

        if not (previews := self._read_previews()):
            return None
        image = draw_previews(previews, LAYER_TITLES)
        image.thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        return encode_image(image, "JPEG", quality=90, subsampling=0)

    def plot(self, layers: str | Collection[str] = tuple(LAYER_TITLES), ax: Axes | None = None) -> Axes:
        """Draw the image with `layers` on `ax`, or on a new figure. The axes' coordinates are the image's pixels."""
        from matplotlib import pyplot

        from retina_vessels.results.rendering import draw_previews

        if not (previews := self._read_previews()):
            cause = self.message if self.status == Status.FAILED else f"its previews are not in {self.out}"
            raise InputError(f"{self.file} has nothing to plot: {cause}")
        image = draw_previews(previews, [layers] if isinstance(layers, str) else layers)
        ax = ax or pyplot.subplots(figsize=(8, 8), layout="constrained")[1]
        ax.imshow(image, extent=(0, float(self["width_px"] or 0), float(self["height_px"] or 0), 0))
        ax.set_title(self.file, parse_math=False)
        ax.set_axis_off()
        return ax

    @property
    def file(self) -> str:
        return str(self.row["file"])

    @property
    def status(self) -> str:
        """`ok`, `suspect` or `failed`."""
        return str(self.row["status"])

    @property
    def message(self) -> str:
        """Why the status is not `ok`, and any notes."""
        return str(self.row["message"])

    @property
    def measurements(self) -> dict[str, Cell]:
        return {name: self.row.get(name) for name in MEASUREMENT_COLUMNS}

    @property
    def mask(self) -> np.ndarray | None:
        """(height, width), true on vessels; None if the input failed. A saved mask is read on access."""
        return self._get_array("mask")

    @property
    def classes(self) -> dict[str, np.ndarray | None]:
        """The masks of arteries, veins and any other structure or class, by name."""
        columns = (column for column in (*self.row, *self.arrays) if column.startswith(CLASS_PREFIX))
        return {column.removeprefix(CLASS_PREFIX): self._get_array(column) for column in columns}

    @property
    def probability(self) -> np.ndarray | None:
        """(height, width) from 0 to 1, if `probabilities` was set."""
        return self._get_array("probability", soft=True)

    def _read_previews(self) -> Previews | None:
        if not (self.out and self.get("preview_layers")):
            return self._previews
        try:
            return Previews(*((self.out / str(self[column])).read_bytes() for column in ("preview", "preview_layers")))
        except FileNotFoundError:
            return None

    def _get_array(self, column: str, soft: bool = False) -> np.ndarray | None:
        if not (self.out and self.row.get(column)):
            return self.arrays.get(column)
        path = (self.out / str(self.row[column])).absolute()
        return _read_array(path, soft, path.stat().st_mtime_ns).copy()
