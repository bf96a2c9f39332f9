"""results.csv's encoding, data_dictionary.csv, methods.md and CITATION.cff."""

import codecs
import hashlib
import re
from importlib.metadata import version

import pytest
from helpers import make_synthetic_pair, read_csv, save_image
from stored_results import write_results

from retina_vessels import measure, segment
from retina_vessels.results.agreement import replace_agreement_table


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, photograph):
    directory = tmp_path_factory.mktemp("run")
    save_image(directory / "in/a.png", photograph)
    (directory / "in/b.png").touch()
    (table := directory / "table.csv").write_text("file,axial_length_mm,review_decision\na.png,25,accepted\n")
    segment(directory / "in", directory / "out", table=table, field_mm=13, overlays=True, probabilities=True)
    return directory / "out"


@pytest.mark.parametrize(("name", "start"), [("左眼.png", codecs.BOM_UTF8 + b"file,"), ("a.png", b"file,")])
def test_byte_order_mark_precedes_non_ascii_text_only(tmp_path, name, start):
    assert (write_results(tmp_path, [{"file": name}]) / "results.csv").read_bytes().startswith(start)


def test_dictionary_defines_every_column(output_directory):
    entries = {entry["column"]: entry for entry in read_csv(output_directory / "data_dictionary.csv")}
    assert list(entries) == list(read_csv(output_directory / "results.csv")[0])
    assert [name for name, entry in entries.items() if "your table" in entry["definition"]] == ["axial_length_mm"]
    units = {"crae_um": "µm", "faz_area_px": "px²", "faz_area_mm2": "mm²", "avr": "dimensionless", "laterality": ""}
    assert {name: entries[name]["unit"] for name in units} == units
    assert entries["calibre_mean_vein_zone_b_um"]["title"].endswith("vein, zone B")


def test_dictionary_has_the_agreement_of_the_manual(output_directory, repository_root):
    page = (repository_root / "docs/measurements.md").read_text("utf-8")
    assert page == replace_agreement_table(page), "run python -m retina_vessels.results.agreement docs/measurements.md"
    entries = {entry["column"]: list(entry.values()) for entry in read_csv(output_directory / "data_dictionary.csv")}
    row_names = {"crae_um": "crae_px", "avr": "avr", "vessel_density_ring2": "vessel_density_RING"}
    for name, row_name in row_names.items():
        *figures, measured_on = entries[name][4:]
        assert measured_on == row_name
        assert f"| `{row_name}` | {' | '.join(figures)} |" in page
    assert not any(entries["faz_area_mm2"][4:])


def test_other_weights_and_own_masks_claim_no_agreement(tmp_path):
    measure(make_synthetic_pair(0)[1], tmp_path / "masks")
    write_results(tmp_path / "other_weights", [{"file": "a.png", "vessel_density": 0.1}])
    for directory in tmp_path.iterdir():
        assert not any(entry["icc_hrf"] for entry in read_csv(directory / "data_dictionary.csv"))
        assert not re.search("Agreement|Knudtson|vfgsnet_anatomy", (directory / "methods.md").read_text("utf-8"))


def test_methods_state_the_run(output_directory, repository_root):
    text = (output_directory / "methods.md").read_text("utf-8")
    weights = (repository_root / "bundles/vfgsnet_fundus/models/model.pt").read_bytes()
    for expected in (
        f"retina-vessels {version('retina-vessels')}",
        "| failed | 1 | 0 | 0 | 1 |\n| all | 2 | 1 | 0 | 1 |",
        f"`vfgsnet_fundus` | SHA-256 {hashlib.sha256(weights).hexdigest()}",
        "| `field_mm` | 13.0 |",
        "| option and axial length | 1 |",
        "`vfgsnet_anatomy` classified",
        "- Bennett et al. (1994)",
        "arXiv:2602.10978",
    ):
        assert expected in text
    assert not re.search("avascular|Polar-Gated|In angiograms", text)


def test_edited_methods_are_kept(tmp_path):
    for _ in range(2):
        write_results(tmp_path, [{"file": "a.png"}])
    assert not (tmp_path / "corrections").exists()
    (tmp_path / "methods.md").write_text("My draft")
    write_results(tmp_path, [{"file": "a.png"}])
    assert [path.read_text() for path in tmp_path.glob("corrections/methods.*.md")] == ["My draft"]


def test_citation_has_the_package_version(repository_root):
    assert f"\nversion: {version('retina-vessels')}\n" in (repository_root / "CITATION.cff").read_text("utf-8")
