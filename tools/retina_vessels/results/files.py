"""Writing one input's masks, previews and optional outputs."""

import os
from pathlib import Path

from custom_nets.io.discovery import NIFTI_SUFFIXES, mark_output_directory
from custom_nets.io.writers import write_nifti, write_png
from retina_vessels.results.analysis import Analysis
from retina_vessels.results.previews import write_overlay, write_previews
from retina_vessels.results.schema import get_output_directory
from retina_vessels.types import ImageRecord


def _format_source_path(origin: Path, output_directory: Path) -> str:
    """Relative to `output_directory`, unless it is on another drive."""
    resolved = output_directory.resolve()
    return Path(os.path.relpath(origin, resolved) if origin.anchor == resolved.anchor else origin).as_posix()


def write_files(
    output_directory: Path, record: ImageRecord, analysis: Analysis, overlay: bool, nifti: bool
) -> dict[str, str]:
    """Write the files of `analysis`, and return their paths relative to `output_directory`, by column."""
    paths: dict[str, str] = {}

    def add_path(column: str, suffix: str) -> Path:
        directory = str(get_output_directory(column))
        mark_output_directory(output_directory / Path(directory).parts[0])
        paths[column] = f"{directory}/{record.name}{suffix}"
        return output_directory / paths[column]

    if analysis.drawing is None:
        return paths
    write_previews(add_path("preview", ".jpg"), add_path("preview_layers", ".js"), analysis.drawing)
    source = record.source
    if analysis.row["bundle"] is None and isinstance(source, Path):  # `measure` refers to the user's own file
        return paths | {"mask": _format_source_path(Path(record.origin), output_directory)}
    for column, values in analysis.arrays.items():
        write_png(add_path(column, ".png"), values)
    if overlay:
        write_overlay(add_path("overlay", ".jpg"), analysis.drawing)
    if nifti:
        reference = source if isinstance(source, Path) and source.name.lower().endswith(NIFTI_SUFFIXES) else None
        write_nifti(add_path("nifti", ".nii.gz"), analysis.arrays["mask"], analysis.spacing, reference)
    return paths
