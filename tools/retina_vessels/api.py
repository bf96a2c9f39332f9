"""`segment` and `measure`. PyTorch, OpenCV and Numba load only when there is an input to process."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from custom_nets.errors import InputError
from retina_vessels.cohort.inputs import (
    attach_companions,
    attach_metadata,
    is_single_source,
    list_records,
    list_sources,
)
from retina_vessels.cohort.runner import run_cohort
from retina_vessels.cohort.scale import DEFAULT_AXIAL_LENGTH_MM, ScaleOptions
from retina_vessels.cohort.table import TableSource
from retina_vessels.cohort.task import Job
from retina_vessels.inference.registry import find_auxiliary_bundles, find_bundle
from retina_vessels.measurement.registry import MEASUREMENT_VERSION
from retina_vessels.results.records import Settings
from retina_vessels.results.result import Result
from retina_vessels.results.store import ResultsStore
from retina_vessels.types import DEFAULT_BUNDLES, Companion, Structure

if TYPE_CHECKING:
    from PIL.Image import Image

type PathLike = str | Path
type Input = str | os.PathLike[str] | ArrayLike | Image
type Inputs = Input | Iterable[Input]


def _describe_run(command: str, **settings: object) -> Settings:
    versions = {"version": version("retina-vessels"), "measurement_version": MEASUREMENT_VERSION}
    return {**versions, "command": command, **settings}


def _run(
    inputs: Inputs,
    companions: dict[str, Inputs],
    table: TableSource | None,
    store: ResultsStore | None,
    create_job: Callable[[], Job],
    progress: bool,
    torchrun: bool,
    workers: int | None,
) -> Result | list[Result]:
    sources = list_sources(inputs)
    records = list_records(sources)
    for kind, argument in companions.items():
        records = attach_companions(records, kind, list_sources(argument))
    if table is not None:
        records = attach_metadata(records, table)
    directories = [source for source in sources if isinstance(source, Path) and source.is_dir()]
    results = run_cohort(records, directories, store, create_job, progress, torchrun, workers)
    if store:
        results = [Result(result.row | store.decisions.get(result.file, {}), store.path) for result in results]
    return results[0] if is_single_source(inputs) and results else results


def segment(
    images: Inputs,
    out: PathLike | None = None,
    *,
    bundle: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
    pixel_size_um: float | None = None,
    field_mm: float | None = None,
    table: TableSource | None = None,
    assumed_axial_length_mm: float = DEFAULT_AXIAL_LENGTH_MM,
    rings_mm: Sequence[float] | str | None = None,
    probabilities: bool = False,
    overlays: bool = False,
    nifti: bool = False,
    workers: int | None = None,
    progress: bool = False,
    torchrun: bool = False,
) -> Result | list[Result]:
    """Segment and measure the vessels. docs/segment.md describes the options.

    Args:
        images: a file, a directory, a glob pattern, an array of (height, width[, RGB]), or a list of these.
        out: the directory for the masks, results.csv and report.html. Without it nothing is written.
        overlays: also save each image with its layers. Without `out` it has no effect, as every result draws itself.
        workers: the number of worker processes, or 0 for threads. By default a large cohort gets one for each core.
        torchrun: divide the work among torchrun's processes, which all make this call with the same `out`.

    Returns:
        A `Result` for one file or array, and otherwise a list of them. An image that cannot be processed gives a
        failed result; only invalid arguments raise `InputError`.
    """
    scale = ScaleOptions.parse(pixel_size_um, field_mm, assumed_axial_length_mm, rings_mm)
    if weights and not bundle:
        raise InputError("weights require the bundle that they belong to")
    if nifti and out is None:
        raise InputError("nifti writes files, so it requires out")
    bundles = [find_bundle(bundle, weights)] if bundle else [find_bundle(name) for name in DEFAULT_BUNDLES.values()]
    auxiliary_bundles = find_auxiliary_bundles(bundles)
    settings = _describe_run(
        "segment",
        bundles={entry.name: entry.fingerprint for entry in (*auxiliary_bundles, *bundles)},
        options=asdict(scale) | {"probabilities": probabilities, "overlays": overlays, "nifti": nifti},
    )

    def create_job() -> Job:
        from custom_nets.bundle import choose_device
        from retina_vessels.cohort.segment_job import SegmentJob
        from retina_vessels.inference.pipeline import load_pipeline
        from retina_vessels.inference.segmenter import Segmenter

        segmenter = Segmenter(bundles, auxiliary_bundles, choose_device(device))
        if bundle:  # unusable weights are an invalid argument, not a failure of each image
            load_pipeline(bundles[0], segmenter.device)
        return SegmentJob(segmenter, scale, probabilities)

    store = None if out is None else ResultsStore(Path(out), settings, overlays, nifti)
    return _run(images, {}, table, store, create_job, progress, torchrun, workers)


def measure(
    masks: Inputs,
    out: PathLike | None = None,
    *,
    images: Inputs | None = None,
    fields: Inputs | None = None,
    arteries: Inputs | None = None,
    veins: Inputs | None = None,
    discs: Inputs | None = None,
    capillaries: Inputs | None = None,
    pixel_size_um: float | None = None,
    field_mm: float | None = None,
    table: TableSource | None = None,
    assumed_axial_length_mm: float = DEFAULT_AXIAL_LENGTH_MM,
    rings_mm: Sequence[float] | str | None = None,
    workers: int | None = None,
    progress: bool = False,
    torchrun: bool = False,
) -> Result | list[Result]:
    """Measure existing masks, as `segment` measures its own. The other arguments and the result are as for `segment`.

    Args:
        masks: vessel masks. In a colour mask, red marks arteries and blue veins.
        images: the masks' images, in which the field of view is detected: a directory, or one for each mask.
        fields: instead, masks of the field of view. With neither, the whole frame is measured.
        arteries: artery masks, given like `images`. `veins`, `discs` and `capillaries` are the same for those.
    """
    scale = ScaleOptions.parse(pixel_size_um, field_mm, assumed_axial_length_mm, rings_mm)
    if images is not None and fields is not None:
        raise InputError("give images or fields, not both")
    if (arteries is None) != (veins is None):
        raise InputError("give both arteries and veins, or neither")
    arguments: dict[str, Inputs | None] = {
        Companion.IMAGE: images,
        Companion.FIELD: fields,
        Structure.ARTERY: arteries,
        Structure.VEIN: veins,
        Structure.DISC: discs,
        Structure.CAPILLARY: capillaries,
    }
    companions = {kind: argument for kind, argument in arguments.items() if argument is not None}
    options = asdict(scale) | {"images": images is not None, "fields": fields is not None}
    settings = _describe_run("measure", options=options, structures=[kind for kind in companions if kind in Structure])

    def create_job() -> Job:
        from retina_vessels.cohort.measure_job import MeasureJob

        return MeasureJob(scale)

    store = None if out is None else ResultsStore(Path(out), settings)
    return _run(masks, companions, table, store, create_job, progress, torchrun, workers)
