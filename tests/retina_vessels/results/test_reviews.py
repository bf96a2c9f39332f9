import pytest
from helpers import make_synthetic_pair, read_csv, save_image

from retina_vessels import InputError, measure


@pytest.fixture
def measure_with_table(tmp_path):
    for seed in range(2):
        save_image(tmp_path / f"masks/{seed}.png", make_synthetic_pair(seed)[1])

    def measure_decisions(table, **options):
        (tmp_path / "table.csv").write_text(table)
        results = measure(tmp_path / "masks", tmp_path / "out", table=tmp_path / "table.csv", **options)
        decisions = [row.get("review_decision", "") for row in read_csv(tmp_path / "out/results.csv")]
        assert [result.get("review_decision") or "" for result in results] == decisions
        return decisions

    return measure_decisions


def test_decision_persists_until_a_table_changes_it(measure_with_table):
    assert measure_with_table("file,Review decision\n0.png,Exclude\n1.png,accepted\n") == ["excluded", "accepted"]
    assert measure_with_table("file,age\n0.png,50\n", pixel_size_um=5) == ["excluded", "accepted"]
    assert measure_with_table("file,review_decision\n0.png,\n") == ["", "accepted"]


def test_decision_does_not_apply_to_another_image_of_the_same_name(measure_with_table, tmp_path):
    measure_with_table("file,review_decision\n0.png,excluded\n1.png,excluded\n")
    save_image(tmp_path / "masks/0.png", make_synthetic_pair(5)[1])
    assert measure_with_table("file,age\n0.png,50\n") == ["", "excluded"]


def test_unknown_decision_names_its_line(measure_with_table):
    with pytest.raises(InputError, match="line 3: review_decision must be accepted, excluded or empty, not 'no'"):
        measure_with_table("file,review_decision\n0.png,\n1.png,no\n")
