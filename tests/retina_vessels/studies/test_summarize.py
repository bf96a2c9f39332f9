"""The expected values are computed by hand, with Student's quantiles from a printed table."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import read_csv
from stored_results import write_results

from retina_vessels import InputError, read_results, summarize

T_975 = {2: 4.303, 4: 2.776}  # by degrees of freedom
HEADINGS = ("file", "participant", "group", "laterality", "quality_score", "crae_px", "status")
ROWS = [
    dict(zip(HEADINGS, cells, strict=True))
    for cells in [
        ("a1", "001", "control", "left", 0.5, 6.0, "ok"),
        ("a2", "001", "control", "left", 0.9, 10.0, "ok"),
        ("a3", "001", "control", "right", 0.9, 12.0, "ok"),  # eyes of 8 and 12, so the participant has 10
        ("b1", "002", "control", "left", 0.9, 12.0, "ok"),
        ("b2", "002", "control", "right", 0.9, 99.0, "ok"),  # excluded
        ("c1", "003", "control", None, 0.2, 14.0, "suspect"),
        ("d1", "004", "=case", "left", 0.9, 15.0, "ok"),
        ("e1", "005", "=case", "left", 0.9, 17.0, "ok"),
        ("e2", "005", "=case", "right", 0.9, None, "ok"),
        ("f1", "006", "=case", "left", 0.9, 19.0, "ok"),
        ("g1", "007", "=case", None, None, None, "failed"),
    ]
]


@pytest.fixture
def results(tmp_path):
    return write_results(tmp_path / "results", ROWS, {"b2": "excluded"})


def get_values(frame):
    return frame.set_index("participant")["crae_px"].to_dict()


def test_participant_is_the_mean_of_eyes_without_failed_and_excluded_images(results):
    summary = summarize(results)
    assert get_values(summary.participants) == {"001": 10, "002": 12, "003": 14, "004": 15, "005": 17, "006": 19}
    assert summary.participants.loc[0, ["eye_count", "image_count", "group"]].tolist() == [2, 3, "control"]
    assert summary.eyes[["laterality", "crae_px"]][:2].to_numpy().tolist() == [["left", 8], ["right", 12]]
    assert summary.images.set_index("file")["omitted"].dropna().to_dict() == {"b2": "excluded", "g1": "failed"}
    for expected in ("9 of 11 included", "Eyes: 8.", "Participants: 6.", "suspect and not reviewed: 1."):
        assert expected in summary.text


def test_best_rule_takes_each_eyes_highest_quality(results):
    assert get_values(summarize(results, rule="best").participants)["001"] == 11


def test_suspect_images_can_be_omitted_unless_accepted(results):
    assert "003" not in get_values(summarize(results, exclude_suspect=True).participants)
    table = pd.DataFrame({"file": ["c1", "b2"], "review_decision": ["accepted", ""]})
    values = get_values(summarize(results, table=table, exclude_suspect=True).participants)
    assert (values["003"], values["002"]) == (14, (12 + 99) / 2)


def test_groups_count_participants_and_are_compared_by_welchs_test(results):
    summary = summarize(results, by="group", reference="control")
    control = summary.groups.set_index("group").loc["control"]
    margin = T_975[2] * 2 / 3**0.5
    assert control[["participant_count", "mean", "sd", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [3, 12, 2, 12 - margin, 12 + margin], abs=1e-3
    )
    (difference,) = summary.differences.to_dict("records")
    margin = T_975[4] * (8 / 3) ** 0.5
    assert (difference["group"], difference["test"], difference["difference"]) == ("=case", "Welch", 5)
    assert (difference["ci_low"], difference["ci_high"]) == pytest.approx((5 - margin, 5 + margin), abs=1e-3)
    x = 5 / (8 / 3 * 4 + 25) ** 0.5  # t / √(t² + 4), in the closed form of the distribution with 4 degrees
    assert difference["p"] == pytest.approx(1 - x * (3 - x**2) / 2)


def test_groups_that_share_participants_are_compared_in_pairs(tmp_path):
    values = {"1_L": 10, "1_R": 11, "2_L": 20, "2_R": 22, "3_L": 30, "3_R": 33, "4_L": 99}
    rows = [{"file": f"{name}.png", "crae_px": value} for name, value in values.items()]
    table = pd.DataFrame({"file": list(values), "eye": [name[-1] for name in values]})
    summary = summarize(write_results(tmp_path, rows), table=table, by="laterality")
    assert summary.groups["participant_count"].tolist() == [4, 3]
    (difference,) = summary.differences.to_dict("records")
    assert (difference["test"], difference["participant_count"], difference["difference"]) == ("paired", 3, 2)
    assert difference["ci_low"] == pytest.approx(2 - T_975[2] / 3**0.5, abs=1e-3)
    assert "taken from the file's name, as no table gives it: 7." in summary.text


def test_names_give_the_participant_and_a_missing_laterality(tmp_path):
    rows = [{"file": name, "avr": 0.7} for name in ("017_OD.png", "017_OS.png", "left/018.png", "019.png")]
    eyes = summarize(write_results(tmp_path, rows)).eyes[["participant", "laterality"]].to_numpy().tolist()
    assert eyes == [["017", "left"], ["017", "right"], ["018.png", "left"], ["019.png", "unknown"]]


def test_photographs_and_angiograms_are_not_pooled(tmp_path):
    rows = [
        {"file": "1_L.jpg", "vessel_density": 0.1},
        {"file": "1_L.png", "vessel_density": 0.3, "bundle": "pgmamba_rossa"},
    ]
    groups = summarize(read_results(write_results(tmp_path, rows))).groups
    assert groups.set_index("bundle")["mean"].to_dict() == {"vfgsnet_fundus": 0.1, "pgmamba_rossa": 0.3}
    assert groups["ci_low"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "grop"}, "by cannot be 'grop'; use a column such as group"),
        ({"columns": "crae"}, "columns cannot be 'crae'; use a column such as crae_"),
        ({"columns": "crae_um"}, "no included image has a value of crae_um"),
        ({"by": "group", "reference": "healthy"}, r"one of \['=case', 'control'\], not 'healthy'"),
        ({"rule": "max"}, "rule must be mean or best"),
        ({"table": pd.DataFrame({"file": [row["file"] for row in ROWS], "review_decision": "excluded"})}, "all 11"),
    ],
)
def test_invalid_option_names_its_fix(results, options, message):
    with pytest.raises(InputError, match=message):
        summarize(results, **options)


@pytest.mark.usefixtures("results")
def test_command_writes_the_tables_with_text_as_text(run_cli):
    status, output, _ = run_cli("summarize results --out summary --by group --columns crae_px")
    assert status == 0
    assert "| crae_px | 17.00 (12.03 to 21.97), n = 3 | 12.00 (7.032 to 16.97), n = 3 |" in output
    assert output.startswith(Path("summary/summary.md").read_text("utf-8"))
    rows = read_csv(Path("summary/participants.csv"))
    assert [(row["participant"], row["group"]) for row in rows[2:4]] == [("003", "control"), ("004", "'=case")]
    assert [row["difference"] for row in read_csv(Path("summary/differences.csv"))] == ["-5"]
