"""The figures of docs/measurements.md: each column's agreement with labels, between views, and under blur.

`python -m benchmarks.agreement DATA HRF_AV DEEPDRID OUTPUT`. DATA holds HRF, CHASE_DB1, FIVES_sample and
HRF_disc_centres.csv, HRF_AV the `*_AVmanual.png` labels, and DEEPDRID the set's `regular-fundus-training`. Results are
kept under OUTPUT, so a second run resumes.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from custom_nets.imaging.skeletons import thin
from custom_nets.io.csv_files import write_csv
from custom_nets.metrics.agreement import compute_agreement
from retina_vessels import Result, measure, segment
from retina_vessels.measurement.feature import VESSEL_CLASSES, Column
from retina_vessels.measurement.regions import ZONE_B_OUTER_RADIUS, ZONE_INNER_RADIUS
from retina_vessels.measurement.registry import COLUMNS
from retina_vessels.results.agreement import AGREEMENT_PATH, format_agreement_table, get_family_name
from retina_vessels.types import Structure

EYE_COUNT = 50
PERTURBED_IMAGE_COUNT = 20
DEEPDRID_SIZE = (1736, 1824)  # one camera's, as a mix of resolutions would inflate the ICC of values in pixels
BLUR_FRACTION = 0.001  # of the width
MIN_PAIR_COUNT = 4
FIT_ICC = 0.8
USABLE_ICC = 0.6
MAX_FIT_CHANGE = 10  # percent
HRF_TEST_PREFIXES = ("14_", "15_")
CHASE_TEST_PREFIXES = ("Image_13", "Image_14")
FIVES_TEST_PREFIXES = ("17_", "18_", "19_", "22_", "25_")
HEADLINE_COLUMNS = ("vessel_density", "length_scale_free", "fractal_dimension", "calibre_major_px", "tortuosity_major")
EQUIVALENT_COLUMNS = ("crae_px", "crve_px", "crae_dd", "crve_dd", "avr")

type Pairs = list[tuple[Result, Result]]


def _order_results(results: Result | list[Result], paths: Sequence[Path]) -> list[Result]:
    assert isinstance(results, list)
    results_by_name = {Path(result.file).name: result for result in results}
    return [results_by_name[path.name] for path in paths]


def _segment_images(paths: list[Path], output_directory: Path, bundle: str | None = None) -> list[Result]:
    return _order_results(segment(paths, output_directory, bundle=bundle), paths)


def _measure_labels(
    paths: list[Path], image_paths: list[Path], output_directory: Path, table: Path | None = None
) -> list[Result]:
    return _order_results(measure(paths, output_directory, images=image_paths, table=table), paths)


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _write_landmark_table(path: Path, label_paths: list[Path], predictions: list[Result], disc_table: Path) -> Path:
    """Give each HRF label the experts' disc. HRF marks no fovea, so that is the prediction's."""
    discs = {row["image"]: row for row in _read_rows(disc_table)}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "disc_x", "disc_y", "disc_diameter", "fovea_x", "fovea_y"])
        for label_path, prediction in zip(label_paths, predictions, strict=True):
            disc = discs[Path(prediction.file).stem]
            fovea = (prediction.row["fovea_x_px"], prediction.row["fovea_y_px"])
            writer.writerow([label_path.name, disc["x"], disc["y"], disc["diameter"], *fovea])
    return path


def _list_view_pairs(directory: Path) -> list[Path]:
    """Return both views of the first eyes whose two photographs are graded good, one eye for each patient."""
    paths_by_eye = defaultdict(list)
    for row in _read_rows(directory / "regular-fundus-training.csv"):
        path = directory / "Images" / row["patient_id"] / f"{row['image_id']}.jpg"
        if row["Overall quality"] == "1" and path.exists() and Image.open(path).size == DEEPDRID_SIZE:
            paths_by_eye[row["patient_id"], row["image_id"][-2]].append(path)
    paths_by_patient: dict[str, list[Path]] = {}
    for (patient_id, side), paths in paths_by_eye.items():
        is_preferred_side = side == "lr"[int(patient_id) % 2]
        if len(paths) == 2 and (is_preferred_side or patient_id not in paths_by_patient):
            paths_by_patient[patient_id] = paths
    return [path for paths in list(paths_by_patient.values())[:EYE_COUNT] for path in paths]


def _blur_and_halve(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(BLUR_FRACTION * image.width)).reduce(2)


def _segment_perturbed(
    paths: list[Path], perturb: Callable[[Image.Image], Image.Image], output_directory: Path
) -> list[Result]:
    image_directory = output_directory.with_name(f"{output_directory.name}_images")
    image_directory.mkdir(exist_ok=True)
    perturbed_paths = [image_directory / f"{path.stem}.bmp" for path in paths]
    for path, perturbed_path in zip(paths, perturbed_paths, strict=True):
        if not perturbed_path.exists():
            perturb(Image.open(path)).save(perturbed_path)
    return _segment_images(perturbed_paths, output_directory)


def _get_values(pairs: Pairs, name: str) -> np.ndarray:
    """Return (2, pair_count) values, with NaN for an empty one."""
    return np.array([[result.row[name] for result in pair] for pair in pairs], float).T


def _compute_icc(values: np.ndarray) -> float:
    if np.isfinite(values).all(0).sum() < MIN_PAIR_COUNT:
        return np.nan
    return compute_agreement(*values).get("icc_consistency", np.nan)


def _compute_change(pairs: Pairs, column: Column) -> float:
    """Return the median absolute change in percent. Lengths are in the first image's pixels, and arc/chord less 1."""
    original, changed = _get_values(pairs, column.name)
    if column.name.endswith("_px"):
        changed *= np.divide(*_get_values(pairs, "width_px")) ** column.conversion.exponent
    baseline = 1 if column.feature.name in ("tortuosity_major", "tortuosity_arc_chord") else 0
    is_valid = np.isfinite(original + changed) & (original != baseline)
    changes = abs(changed - original)[is_valid] / (original[is_valid] - baseline)
    return 100 * float(np.median(changes)) if len(changes) >= MIN_PAIR_COUNT else np.nan


def _group_columns() -> dict[str, list[Column]]:
    """Return one unit of each photograph's measurement, with a family of regions under one name."""
    first_units: dict[tuple[object, ...], Column] = {}
    for column in COLUMNS:
        is_for_photographs = column.requires.isdisjoint((Structure.CAPILLARY, Structure.FAZ))
        if column.is_measurement and is_for_photographs and not column.name.endswith(("um", "mm", "mm2")):
            first_units.setdefault((column.feature, column.layer, column.region), column)
    groups = defaultdict(list)
    for column in first_units.values():
        groups[get_family_name(column)].append(column)
    return groups


def _compute_median(values: list[float]) -> float:
    finite_values = [value for value in values if np.isfinite(value)]
    return float(np.median(finite_values)) if finite_values else np.nan


def _format_number(value: float, decimal_count: int) -> str:
    return f"{value:.{decimal_count}f}" if np.isfinite(value) else ""


def _judge_column(label_iccs: list[float], view_icc: float, change_percent: float) -> str:
    """Return whether a column is fit for a paper."""
    lowest_icc = min((round(icc, 2) for icc in label_iccs if np.isfinite(icc)), default=0)
    if lowest_icc >= FIT_ICC and view_icc >= USABLE_ICC and change_percent < MAX_FIT_CHANGE:
        return "yes"
    return "with care" if lowest_icc >= USABLE_ICC else "no"


def _build_column_table(
    label_pairs: dict[str, Pairs], class_pairs: Pairs, repeat_pairs: dict[str, Pairs], perturbations: dict[str, Pairs]
) -> list[list[str]]:
    table = [["Column", "Fit", *label_pairs, *repeat_pairs, *perturbations]]
    for name, columns in _group_columns().items():
        pair_sets = label_pairs | repeat_pairs
        if columns[0].layer in VESSEL_CLASSES:
            pair_sets["HRF"] = class_pairs
        iccs = [
            _compute_median([_compute_icc(_get_values(pairs, column.name)) for column in columns])
            for pairs in pair_sets.values()
        ]
        unsided_columns = [column for column in columns if column.region.name not in ("left", "right")]
        changes = [
            _compute_median([_compute_change(pairs, column) for column in unsided_columns])
            for pairs in perturbations.values()
        ]
        verdict = _judge_column(iccs[: len(label_pairs)], iccs[-1], max(changes))
        cells = [_format_number(icc, 2) for icc in iccs] + [_format_number(change, 1) for change in changes]
        table.append([name, verdict, *cells])
    return table


def _print_intervals(title: str, pairs: Pairs, names: Sequence[str]) -> None:
    print(f"\n{title}")
    for name in names:
        statistics = compute_agreement(*_get_values(pairs, name))
        keys = ("images", "icc_consistency", "icc_consistency_low", "icc_consistency_high", "icc", "bias")
        print(f"  {name}:", *(f"{key} {statistics.get(key, np.nan):.4g}" for key in keys))


def _print_group_calibres(groups: dict[str, Pairs]) -> None:
    """The labels' width differs between batches of one set, so also give the ICC within the batches."""
    centred_values = []
    for title, pairs in groups.items():
        for name in ("calibre_median_px", "calibre_major_px"):
            predicted, labelled = _get_values(pairs, name).mean(1)
            print(f"  {title}, {name}: {predicted:.1f} against {labelled:.1f}")
        values = _get_values(pairs, "calibre_major_px")
        centred_values.append(values - values.mean(1, keepdims=True))
    print(f"  ICC of calibre_major_px within the groups: {_compute_icc(np.hstack(centred_values)):.2f}")


def _compute_class_accuracies(voted: Result, network: Result, label: Result, label_path: Path) -> list[float]:
    """Return the accuracy of both results on labelled pixels, then on zone B's centrelines, where both give a class."""
    red, green, blue = (np.array(band) > 127 for band in Image.open(label_path).convert("RGB").split())
    classes = [[np.asarray(result.classes[name]) for name in VESSEL_CLASSES] for result in (network, voted)]
    is_scored = (red ^ blue) & np.logical_xor(*classes[0]) & np.logical_xor(*classes[1])
    disc_x, disc_y, diameter = (float(label.row[f"disc_{name}_px"] or 0) for name in ("x", "y", "diameter"))
    y, x = np.arange(red.shape[0])[:, None], np.arange(red.shape[1])
    distances = np.hypot(x + 0.5 - disc_x, y + 0.5 - disc_y) / diameter
    in_zone = thin(red | green | blue) & (distances >= ZONE_INNER_RADIUS) & (distances < ZONE_B_OUTER_RADIUS)
    return [(masks[0] == red)[pixels].mean() for pixels in (is_scored, is_scored & in_zone) for masks in classes]


def _filter_pairs(pairs: Pairs, predicate: Callable[[str], bool]) -> Pairs:
    return [pair for pair in pairs if predicate(Path(pair[0].file).stem)]


def _pair_results(first: list[Result], second: list[Result]) -> Pairs:
    return list(zip(first, second, strict=True))


def _compare_hrf(data: Path, class_directory: Path, output: Path) -> tuple[Pairs, Pairs]:
    """Print the figures that only HRF has, and return its pairs with the vessel labels and with the class labels."""
    images = sorted((data / "HRF/images").iterdir())
    predictions = _segment_images(images, output / "hrf")
    label_paths = [data / f"HRF/manual1/{path.stem}.tif" for path in images]
    class_paths = [class_directory / f"{path.stem}_AVmanual.png" for path in images]
    labels = {}
    for name, paths in (("hrf_labels", label_paths), ("hrf_classes", class_paths)):
        table = _write_landmark_table(output / f"{name}.csv", paths, predictions, data / "HRF_disc_centres.csv")
        labels[name] = _measure_labels(paths, images, output / name, table)
    pairs, class_pairs = (_pair_results(predictions, results) for results in labels.values())

    print("HRF by diagnosis, masks against labels")
    groups = ("h", "dr", "g")
    _print_group_calibres({group: [pair for pair in pairs if f"_{group}." in pair[0].file] for group in groups})
    _print_intervals("HRF-AV", class_pairs, EQUIVALENT_COLUMNS)

    test_indices = [index for index, path in enumerate(images) if path.name.startswith(HRF_TEST_PREFIXES)]
    networks = _segment_images([images[index] for index in test_indices], output / "hrf_network", "vfgsnet_anatomy")
    accuracies = [
        _compute_class_accuracies(predictions[index], network, labels["hrf_classes"][index], class_paths[index])
        for index, network in zip(test_indices, networks, strict=True)
    ]
    print("Class accuracy on HRF's test images (pixels: network, vote; zone B: network, vote):")
    print(" ", np.mean(accuracies, 0).round(4))
    return pairs, class_pairs


def _compare_chase(data: Path, output: Path) -> tuple[Pairs, Pairs]:
    """Return the pairs of CHASE_DB1's first observer with the predictions and with the second observer."""
    images = sorted((data / "CHASE_DB1").glob("*.jpg"))
    first, second = (
        _measure_labels(
            [path.with_name(f"{path.stem}_{name}.png") for path in images], images, output / f"chase_{name}"
        )
        for name in ("1stHO", "2ndHO")
    )
    pairs, observer_pairs = (
        _pair_results(_segment_images(images, output / "chase"), first),
        _pair_results(second, first),
    )
    middle = len(images) // 2
    for title, results in (("masks", pairs), ("second observer", observer_pairs)):
        print(f"\nCHASE_DB1, {title} against first observer")
        _print_group_calibres({"children 1 to 7": results[:middle], "children 8 to 14": results[middle:]})
    return pairs, observer_pairs


def _compare_views(directory: Path, output: Path) -> tuple[Pairs, dict[str, Pairs]]:
    """Return the pairs of two views of one eye, and of an image with each perturbed copy."""
    paths = _list_view_pairs(directory)
    results = _segment_images(paths, output / "deepdrid")
    pairs = _pair_results(results[::2], results[1::2])
    _print_intervals("DeepDRiD, two views", pairs, EQUIVALENT_COLUMNS)
    lateralities = [str(result.row["laterality"] or "?")[0] for result in results]
    correct_count = sum(side == path.stem[-2] for side, path in zip(lateralities, paths, strict=True))
    print(f"  laterality: {correct_count} right and {lateralities.count('?')} empty of {len(paths)}")
    for name in ("avr", "vessel_density_artery_zone_b", "vessel_density_artery_zone_c", "arcade_angle_vein_deg"):
        print(f"  {name}: {sum(result.row[name] is not None for result in results)} values")

    perturbations = {}
    for title, perturb in (("Blurred", _blur_and_halve), ("Mirrored", ImageOps.mirror)):
        perturbed = _segment_perturbed(paths[:PERTURBED_IMAGE_COUNT], perturb, output / title.lower())
        perturbations[title] = _pair_results(results[:PERTURBED_IMAGE_COUNT], perturbed)
    sides = [{result.row["laterality"] for result in pair} for pair in perturbations["Mirrored"]]
    print(f"  mirrored images with the other laterality: {sides.count({'left', 'right'})} of {len(sides)}")
    return pairs, perturbations


def main(data: Path, class_directory: Path, deepdrid_directory: Path, output: Path) -> None:
    """Print the figures, and save the table of columns in the package."""
    output.mkdir(parents=True, exist_ok=True)
    hrf_pairs, class_pairs = _compare_hrf(data, class_directory, output)
    chase_pairs, observer_pairs = _compare_chase(data, output)
    images, label_paths = (sorted((data / "FIVES_sample" / name).iterdir()) for name in ("images", "labels"))
    fives_labels = _measure_labels(label_paths, images, output / "fives_labels")
    fives_pairs = _pair_results(_segment_images(images, output / "fives"), fives_labels)
    view_pairs, perturbations = _compare_views(deepdrid_directory, output)

    test_pairs = {
        "HRF 14 and 15": _filter_pairs(hrf_pairs, lambda name: name.startswith(HRF_TEST_PREFIXES)),
        "CHASE_DB1 13 and 14": _filter_pairs(chase_pairs, lambda name: name.startswith(CHASE_TEST_PREFIXES)),
        "FIVES 17 to 25": _filter_pairs(fives_pairs, lambda name: name.startswith(FIVES_TEST_PREFIXES)),
    }
    label_pairs = {"HRF": hrf_pairs, "CHASE_DB1": chase_pairs, "FIVES": fives_pairs}
    for title, pairs in (label_pairs | test_pairs).items():
        _print_intervals(title, pairs, HEADLINE_COLUMNS)
    repeat_pairs = {"Observers": observer_pairs, "Views": view_pairs}
    header, *rows = _build_column_table(label_pairs, class_pairs, repeat_pairs, perturbations)
    write_csv(AGREEMENT_PATH, header, (dict(zip(header, row, strict=True)) for row in rows))
    print(f"\n{format_agreement_table()}\nThis table is saved as {AGREEMENT_PATH}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
