"""The commands `demo`, `segment` and `measure`."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import retina_vessels
from custom_nets.io.discovery import is_image, list_files
from custom_nets.utils.imports import hide_modules
from retina_vessels.cohort.scale import DEFAULT_AXIAL_LENGTH_MM
from retina_vessels.types import Status

MAX_FAILURES_SHOWN = 10
# MONAI imports these if it can, for features that no shipped bundle's inference uses.
OPTIONAL_MONAI_MODULES = ("ignite", "matplotlib", "pandas", "scipy.signal", "tensorboard")


def _is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def _report_results(
    results: "retina_vessels.Result | list[retina_vessels.Result]", inputs: Sequence[str], out: str
) -> None:
    """Print the failures, the skipped files and the counts. Exit with status 1 if an input failed."""
    results = results if isinstance(results, list) else [results]
    if not results:  # under torchrun, rank 0 reports for all
        return
    failures = [result for result in results if result.status == Status.FAILED]
    for result in failures[:MAX_FAILURES_SHOWN]:
        print(f"failed: {result.file}: {result.message.removeprefix(result.file + ': ')}", file=sys.stderr)
    paths = (path for directory in map(Path, inputs) if directory.is_dir() for path in list_files(directory))
    if skipped := Counter(path.suffix or "no suffix" for path in paths if not is_image(path)):
        counts = ", ".join(f"{count} × {suffix}" for suffix, count in skipped.items())
        print(f"Skipped files that are not images: {counts}", file=sys.stderr)
    statuses = Counter(result.status for result in results)
    summary = ", ".join(f"{statuses[status]} {status}" for status in Status)
    print(f"{summary}. The table is {Path(out, 'results.csv')}; open {Path(out, 'report.html')} to see the vessels.")
    if failures:
        sys.exit(1)


def segment(
    *inputs: str,
    out: str,
    bundle: str | None = None,
    weights: str | None = None,
    device: str | None = None,
    pixel_size_um: float | None = None,
    field_mm: float | None = None,
    table: str | None = None,
    assumed_axial_length_mm: float = DEFAULT_AXIAL_LENGTH_MM,
    rings_mm: str | None = None,
    probabilities: bool = False,
    overlays: bool = False,
    nifti: bool = False,
    workers: int | None = None,
) -> None:
    """Segment and measure the vessels in photographs and angiograms.

    Args:
        inputs: images, or directories of them.
        out: the directory for the masks, results.csv and report.html. Running again resumes.
        bundle: a shipped bundle's name, or a bundle's directory. By default, chosen by each image's modality.
        weights: other weights for that bundle, such as a training run's model.pt.
        device: such as cpu, cuda or cuda:1. By default a GPU if there is one.
        pixel_size_um: the width of a pixel on the retina.
        field_mm: the width of the field of view on the retina.
        table: a CSV file with a row for each image, for its scale, axial length, landmarks and any other columns.
        assumed_axial_length_mm: the axial length that the scale assumes.
        rings_mm: three diameters for the rings, such as 1,3,6.
        probabilities: also save probability maps.
        overlays: also save each image with its vessels tinted.
        nifti: also save the masks as NIfTI.
        workers: the number of worker processes, or 0 for threads. By default a large cohort gets one for each core.
    """
    is_own_bundle = bundle is not None and Path(bundle).exists()  # its JSON may need them
    with hide_modules(() if is_own_bundle else OPTIONAL_MONAI_MODULES):
        results = retina_vessels.segment(
            list(inputs),
            out,
            bundle=bundle,
            weights=weights,
            device=device,
            pixel_size_um=pixel_size_um,
            field_mm=field_mm,
            table=table,
            assumed_axial_length_mm=assumed_axial_length_mm,
            rings_mm=rings_mm,
            probabilities=probabilities,
            overlays=overlays,
            nifti=nifti,
            workers=workers,
            progress=True,
            torchrun=_is_under_torchrun(),
        )
    _report_results(results, inputs, out)


def measure(
    *inputs: str,
    out: str,
    images: str | None = None,
    fields: str | None = None,
    arteries: str | None = None,
    veins: str | None = None,
    discs: str | None = None,
    capillaries: str | None = None,
    pixel_size_um: float | None = None,
    field_mm: float | None = None,
    table: str | None = None,
    assumed_axial_length_mm: float = DEFAULT_AXIAL_LENGTH_MM,
    rings_mm: str | None = None,
    workers: int | None = None,
) -> None:
    """Measure the vessels in existing masks. The other options are those of `segment`.

    Args:
        inputs: vessel masks, or directories of them. In a colour mask, red marks arteries and blue veins.
        out: the directory for results.csv and report.html.
        images: the directory of the masks' images, in which the field of view is detected.
        fields: instead, a directory of field masks, or one for all. With neither, the whole frame is measured.
        arteries: a directory of artery masks.
        veins: a directory of vein masks.
        discs: a directory of optic disc masks.
        capillaries: a directory of an angiogram's capillary masks.
    """
    results = retina_vessels.measure(
        list(inputs),
        out,
        images=images,
        fields=fields,
        arteries=arteries,
        veins=veins,
        discs=discs,
        capillaries=capillaries,
        pixel_size_um=pixel_size_um,
        field_mm=field_mm,
        table=table,
        assumed_axial_length_mm=assumed_axial_length_mm,
        rings_mm=rings_mm,
        workers=workers,
        progress=True,
        torchrun=_is_under_torchrun(),
    )
    _report_results(results, inputs, out)


def demo(*, out: str = "results/demo", device: str | None = None) -> None:
    """Segment the fundus photograph that comes with scikit-image, and write the report.

    Args:
        out: the directory for the results.
        device: cpu or cuda.
    """
    segment(str(files("skimage.data") / "retina.jpg"), out=out, device=device, overlays=True)


COMMANDS = (demo, segment, measure)
