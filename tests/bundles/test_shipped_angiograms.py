"""The shipped angiogram weights, through `segment` with its defaults."""

import json

import cv2
import numpy as np
import pytest
import torch
from angiogram_drawing import draw_capillary_bed, draw_ellipse, make_synthetic_set
from helpers import compute_dice, make_rossa, save_image
from monai.bundle import ConfigParser

from benchmarks.angiograms import (
    compute_mean_dice,
    compute_reference_faz_area,
    list_samples,
    predict_planes,
    read_pairs,
)
from custom_nets.data.splits import read_split
from custom_nets.io.labels import read_label
from custom_nets.networks.weights import load_weights
from retina_vessels import measure, segment
from retina_vessels.bundling.capillary_adaptation import write_adaptation_set
from retina_vessels.studies.evaluate import evaluate

CAPILLARY_COLUMNS = ("perfusion_density", "capillary_perfusion_density", "capillary_length_density_per_mm")
FAZ_COLUMNS = ("faz_area_px", "faz_area_mm2", "faz_perimeter_mm", "faz_circularity")


@pytest.fixture(scope="module")
def rossa_run(data_directory, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("rossa")
    return output_directory, segment(data_directory / "ROSSA/test/image", output_directory)


@pytest.fixture(scope="module")
def rossa_pairs(data_directory):
    """The first 20 test scans, and their labels."""
    return read_pairs(list_samples("rossa", data_directory / "ROSSA", "test")[:20])


@pytest.fixture(scope="module")
def synthetic_pairs(data_directory):
    root = data_directory / "OCTA_synthetic_sample"
    names = sorted(path.name for path in (root / "labels").iterdir())
    planes = [cv2.imread(root / f"images/G_{name}", cv2.IMREAD_GRAYSCALE) for name in names]
    return planes, [read_label(root / "labels" / name) for name in names]


@pytest.fixture(scope="module")
def synthetic_results(synthetic_pairs):
    return segment(synthetic_pairs[0], field_mm=3)


def test_rossa_scores_match_card(repository_root, data_directory, rossa_run, tmp_path):
    output_directory, results = rossa_run
    assert {result.row["bundle"] for result in results} == {"pgmamba_rossa"}
    assert sum(result.status != "ok" for result in results) <= 2
    scores = evaluate(output_directory, data_directory / "ROSSA/test/label", tmp_path)
    expected = json.loads((repository_root / "bundles/pgmamba_rossa/configs/metadata.json").read_text())["eval_metrics"]
    assert expected["dice"] >= 0.91
    assert {name: scores[name]["mean"] for name in expected} == pytest.approx(expected, abs=0.001)


def test_rossa_score_does_not_depend_on_mirroring(rossa_pairs, rossa_run):
    planes, labels = (values[:10] for values in rossa_pairs)
    mirrored = predict_planes([np.fliplr(plane) for plane in planes], "pgmamba_rossa", None)
    mirrored_masks = [np.fliplr(segmentation.masks["vessel"]) for segmentation in mirrored]
    masks = [result.mask for result in rossa_run[1][:10]]
    assert compute_mean_dice(mirrored_masks, labels) == pytest.approx(compute_mean_dice(masks, labels), abs=0.005)
    assert compute_mean_dice(mirrored_masks, masks) > 0.97


def test_coarse_scans_get_central_faz_but_no_capillary_density(rossa_run):
    rows = [result.row for result in rossa_run[1]]
    offsets = [np.hypot(row["fovea_x_px"] - 160, row["fovea_y_px"] - 160) for row in rows if row["faz_area_px"]]
    assert len(offsets) >= 85
    assert np.mean(np.less(offsets, 40)) >= 0.95
    unresolved_rows = [row for row in rows if row["perfusion_density"] is None]
    assert len(unresolved_rows) >= 97
    assert all("capillaries are not measured" in row["message"] for row in unresolved_rows)


def test_capillary_mask_covers_large_vessels_of_real_scans(rossa_pairs):
    planes, labels = (values[:5] for values in rossa_pairs)
    results = segment(planes, bundle="pgmamba_capillaries")
    assert np.mean([result.mask[label].mean() for result, label in zip(results, labels, strict=True)]) >= 0.95


def test_synthetic_scans_match_their_labels(synthetic_pairs, synthetic_results):
    for result, label in zip(synthetic_results, synthetic_pairs[1], strict=True):
        assert result.status == "ok"
        reduced_label = label.reshape(304, 4, 304, 4).mean((1, 3)) >= 0.5
        assert compute_dice(result.classes["capillary"], reduced_label) >= 0.8
        assert result.row["perfusion_density"] == pytest.approx(reduced_label.mean(), abs=0.04)
    areas = np.array([result.row["faz_area_mm2"] for result in synthetic_results])
    assert np.median(abs(areas / [compute_reference_faz_area(label) for label in synthetic_pairs[1]] - 1)) < 0.1


def test_fine_scan_without_scale_gets_capillary_density(synthetic_pairs, synthetic_results):
    assert segment(synthetic_pairs[0][0]).row["perfusion_density"] == synthetic_results[0].row["perfusion_density"]


def test_measure_reproduces_columns_from_saved_masks(synthetic_results, tmp_path):
    expected = synthetic_results[0]
    for name, mask in (("vessels", expected.mask), ("capillaries", expected.classes["capillary"])):
        (tmp_path / name).mkdir()
        save_image(tmp_path / name / "scan.png", mask.astype(np.uint8) * 255)
    (actual,) = measure(tmp_path / "vessels", capillaries=tmp_path / "capillaries", field_mm=3)
    for column in CAPILLARY_COLUMNS:
        assert actual.row[column] == pytest.approx(float(expected.row[column]))
    # `segment` outlines the FAZ on the probability, which closes faint gaps in its ring.
    for column in ("faz_area_mm2", "fd300", "nonperfusion_area_mm2"):
        assert actual.row[column] == pytest.approx(float(expected.row[column]), rel=0.25)


def test_drawn_deep_plexus_is_ok():
    faz = draw_ellipse((200, 200), 35)
    capillaries = draw_capillary_bed(faz)
    signal = 25 + 130 * cv2.GaussianBlur(capillaries.astype(np.float32), (0, 0), 0.8)
    plane = signal * np.random.default_rng(0).lognormal(0, 0.2, signal.shape)
    result = segment(plane.clip(0, 255).astype(np.uint8), pixel_size_um=10)
    assert (result.status, result.row["bundle"]) == ("ok", "pgmamba_rossa")
    assert compute_dice(result.classes["faz"], faz) > 0.93
    assert compute_dice(result.classes["capillary"], capillaries) > 0.7


def test_crop_without_fovea_has_empty_faz_columns(synthetic_pairs):
    result = segment(synthetic_pairs[0][0][:110], pixel_size_um=9.87)
    assert [result.row[column] for column in (*FAZ_COLUMNS, "fd300")] == [None] * 5
    assert "no foveal avascular zone is in view" in result.message
    assert result.row["perfusion_density"] > 0.3


def test_widefield_mosaic_with_irregular_field_has_no_seams(rossa_pairs):
    # The bundle's own masks, since `segment` clears a single scan's motion lines, which do not span the mosaic.
    single_masks = [single.masks["vessel"] for single in predict_planes(rossa_pairs[0], "pgmamba_rossa", None)]
    # Cropped on one side, so that the inferer's tiles do not coincide with the scans.
    plane, label, single_mask = (
        np.block([scans[start : start + 5] for start in range(0, 20, 5)])[:, 64:]
        for scans in (*rossa_pairs, single_masks)
    )
    y, x = np.ogrid[-1:1:1280j, -1:1:1536j]
    field = np.hypot(x, y) < 1.12 + 0.05 * np.sin(5 * np.arctan2(y, x)) + 0.06 * x
    result = segment(plane * field, field_mm=24, rings_mm=(6, 12, 18))
    label, single_mask = label & field, single_mask & field

    assert result.status == "ok"
    assert compute_dice(result.mask, label) > compute_dice(single_mask, label) - 0.01
    assert result.row["field_area_px"] == pytest.approx(field.sum(), rel=0.02)
    seams = np.zeros_like(field)
    for edge in (504, 531, 1008, 1035):
        seams[:, edge - 3 : edge + 3] = True
    assert compute_dice(result.mask & seams, single_mask & seams) > compute_dice(result.mask, single_mask) - 0.015
    radii_mm = np.hypot(x * 12, y * 10)
    outer_ring = (radii_mm >= 6) & (radii_mm < 9)
    assert result.row["vessel_density_ring3"] == pytest.approx(label[outer_ring].mean(), rel=0.05)
    assert result.row["perfusion_density"] is None
    assert "15.6 µm a pixel" in result.message


@torch.no_grad()
def test_optimized_inference_matches_reference_backend(repository_root, data_directory):
    bundle_directory, path = repository_root / "bundles/pgmamba_rossa", data_directory / "ROSSA/val/image/101.png"
    parser = ConfigParser()
    parser.read_config(bundle_directory / "configs/inference.json")
    parser["network_def#backend"] = "reference"
    network = load_weights(parser.get_parsed_content("network_def"), bundle_directory / "models/model.pt").eval()
    item = parser.get_parsed_content("preprocessing")({"image": path})
    expected = parser.get_parsed_content("postprocessing")({**item, "pred": network(item["image"][None])[0]})["pred"]
    assert compute_dice(segment(path).mask, expected[0].numpy()) > 0.995


def test_adaptation_set_labels_only_real_training_images(repository_root, tmp_path):
    weights = repository_root / "bundles/pgmamba_capillaries/models/model.pt"
    rossa = make_rossa(tmp_path / "ROSSA")
    write_adaptation_set(make_synthetic_set(tmp_path / "synthetic"), rossa, weights, tmp_path / "adaptation")
    real_samples = [sample for sample in read_split(tmp_path / "adaptation/split.csv") if rossa in sample.image.parents]
    expected_samples = list_samples("rossa", rossa, "train")
    assert [sample.image for sample in real_samples] == [sample.image for sample in expected_samples]
    soft_label = read_label(real_samples[0].label, soft=True)
    large_vessels = read_label(expected_samples[0].label)
    assert (soft_label[large_vessels] == 1).all()
    plane = read_pairs(expected_samples[:1])[0][0]
    probability = predict_planes([plane], "pgmamba_capillaries", weights)[0].probabilities["vessel"]
    assert soft_label[~large_vessels] == pytest.approx(probability[~large_vessels], abs=1 / 255)
