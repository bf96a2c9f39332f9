import shutil

import monai.bundle
import numpy as np
import pytest
from helpers import make_rossa, make_synthetic_pair, read_csv, save_image
from PIL import Image
from scipy import ndimage

from retina_vessels import InputError, measure, segment
from retina_vessels.studies.evaluate import evaluate


def test_second_observer_dice_equals_the_published_value(data_directory, tmp_path):
    dice = evaluate(data_directory / "CHASE_DB1/*_2ndHO.png", data_directory / "CHASE_DB1", tmp_path)["dice"]
    assert (dice["mean"], dice["images"], dice["people"]) == (pytest.approx(0.777, abs=0.001), 28, 14)


def test_command_scores_equal_bundle_scores(repository_root, tmp_path):
    dataset, bundle = make_rossa(tmp_path / "data"), repository_root / "bundles/pgmamba_rossa"
    configs = [str(bundle / f"configs/{name}.json") for name in ("train", "evaluate")]
    monai.bundle.run(
        config_file=configs, bundle_root=str(bundle), dataset_dir=str(dataset), output_dir=str(tmp_path / "a")
    )
    segment(dataset / "test/image", tmp_path / "run", bundle=bundle, probabilities=True)
    evaluate(tmp_path / "run", dataset / "test/label", tmp_path / "b", differences=True)
    for bundle_row, command_row in zip(*(read_csv(tmp_path / name / "metrics.csv") for name in "ab"), strict=True):
        assert bundle_row.keys() == command_row.keys()
        for name in bundle_row.keys() - {"file", "person"}:  # a saved probability has 8 bits
            assert float(bundle_row[name] or 0) == pytest.approx(float(command_row[name] or 0), abs=0.005), name
    assert len({(tmp_path / name / "differences/201.png.png").read_bytes() for name in "ab"}) == 1


def test_unpaired_file_raises(labels, tmp_path):
    predictions = shutil.copytree(labels, tmp_path / "predictions")
    (predictions / "3_L.png").rename(predictions / "9_L.png")
    with pytest.raises(InputError, match=r"9_L\.png has no label"):
        evaluate(predictions, labels, tmp_path / "out")
    (predictions / "9_L.png").unlink()
    with pytest.raises(InputError, match=r"no prediction, such as 3_L\.png"):
        evaluate(predictions, labels, tmp_path / "out")
    assert evaluate(predictions, labels, tmp_path / "out", extra_labels=True)["dice"]["images"] == 13


def test_failed_image_scores_as_empty_mask(tmp_path):
    save_image(tmp_path / "labels/a.png", mask := make_synthetic_pair(0)[1])
    save_image(tmp_path / "images/a.png", 0 * mask)
    segment(tmp_path / "images", tmp_path / "run")
    assert evaluate(tmp_path / "run", tmp_path / "labels", tmp_path / "out", differences=True)["dice"]["mean"] == 0
    assert np.array_equal(Image.open(tmp_path / "out/differences/a.png.png"), np.dstack([mask, 0 * mask, 0 * mask]))


def test_class_numbers_are_not_probabilities(tmp_path):
    path = save_image(tmp_path / "a.png", make_synthetic_pair(0)[1] // 255 * (1 + np.arange(72, dtype="u1") % 2))
    scores = evaluate(path, path, tmp_path / "out")
    assert [scores[name]["mean"] for name in ("dice", "soft_dice", "brier")] == pytest.approx([1, 1, 0])


@pytest.mark.parametrize("classes", [None, {"artery": [1], "vein": [2]}])
def test_each_class_is_scored(tmp_path, classes):
    numbers = np.zeros((60, 100), np.uint8)
    numbers[10:14], numbers[40:44] = 1, 2
    colours = np.array([(0, 0, 0), (255, 0, 0), (0, 0, 255)], np.uint8)
    save_image(tmp_path / "labels/a.png", numbers if classes else colours[numbers])
    numbers[40:44, :25] = 1
    save_image(tmp_path / "predictions/a.png", colours[numbers])
    scores = evaluate(tmp_path / "predictions", tmp_path / "labels", tmp_path / "out", classes=classes)
    actual = [scores[name]["mean"] for name in ("dice", "dice_artery", "dice_vein", "artery_vein_accuracy")]
    assert actual == pytest.approx([1, 200 / 225, 150 / 175, 7 / 8])


def test_every_measurement_gets_its_agreement_and_plot(labels, tmp_path):
    for path in labels.iterdir():
        save_image(tmp_path / "wide" / path.name, ndimage.binary_dilation(np.array(Image.open(path))))
    evaluate(tmp_path / "wide", labels, tmp_path / "out")
    rows = {row["measurement"]: row for row in read_csv(tmp_path / "out/agreement.csv")}
    assert {"length_px", "tortuosity_arc_chord", "branch_points", "vessel_density_ring2"} <= rows.keys()
    wide, narrow = ([result.row["calibre_mean_px"] for result in measure(path)] for path in (tmp_path / "wide", labels))
    bias = np.mean(wide) - np.mean(narrow)
    assert float(rows["calibre_mean_px"]["bias"]) == pytest.approx(bias) and bias > 1
    length = rows["length_px"]
    assert float(length["icc_low"]) < float(length["icc"]) < float(length["icc_high"])
    assert f"bias {bias:.3g}" in (tmp_path / "out/bland_altman/calibre_mean_px.svg").read_text("utf-8")
