import numpy as np
import pytest
from helpers import save_image
from PIL import Image

from retina_vessels import InputError
from retina_vessels.studies.compare import compare, compute_paired_test, correct_holm
from retina_vessels.studies.evaluate import evaluate


def test_holm_and_wilcoxon_equal_worked_examples():
    assert correct_holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    actual = compute_paired_test(np.array([-1.0, 2, 3, 4, 5, 0]), np.zeros(6))
    assert (actual["p"], actual["rank_biserial"]) == pytest.approx((2 * 2 / 32, 13 / 15))


def test_compare_tests_by_eye_and_by_person(labels, tmp_path):
    for path in labels.iterdir():
        save_image(tmp_path / "shifted" / path.name, np.roll(np.array(Image.open(path)), 1, 1))
    runs = [tmp_path / "exact", tmp_path / "off_by_1"]
    for predictions, run in zip((labels, tmp_path / "shifted"), runs, strict=True):
        evaluate(predictions, labels, run)
    dice = {row["unit"]: row for row in compare(runs, tmp_path / "out") if row["score"] == "dice"}
    assert (dice["eye"]["p"], dice["person"]["p"], dice["eye"]["rank_biserial"]) == pytest.approx((2**-13, 2**-6, -1))
    assert dice["person"]["p_holm"] == pytest.approx(10 * 2**-6)
    assert "| dice | 1.0000 ± 0.0000 | 0." in (tmp_path / "out/table.md").read_text("utf-8")
    assert r"off\symbol{95}by" in (tmp_path / "out/table.tex").read_text("utf-8")
    evaluate(labels, labels, runs[0], size=32)
    with pytest.raises(InputError, match="size=32"):
        compare(runs, tmp_path / "out")


def test_runs_with_and_without_fields_are_not_compared(labels, tmp_path):
    for path in labels.iterdir():
        save_image(tmp_path / "fields" / path.name, np.indices((64, 72))[0] < 50)
    evaluate(labels, labels, tmp_path / "frame")
    evaluate(labels, labels, tmp_path / "field", fields=tmp_path / "fields")
    with pytest.raises(InputError, match="field_known=False"):
        compare([tmp_path / "frame", tmp_path / "field"], tmp_path / "out")
