import monai.bundle
import pytest
import torch
from anatomy_data import make_anatomy
from angiogram_drawing import make_synthetic_set
from helpers import make_drive, make_rossa, make_stare, make_woives

from retina_vessels.bundling.catalogue import CATALOGUE
from retina_vessels.bundling.generate import render_baseline_files, render_bundle_files

for_each_bundle = pytest.mark.parametrize("spec", CATALOGUE, ids=lambda spec: spec.name)


@for_each_bundle
def test_committed_bundle_matches_generator_output(repository_root, spec):
    bundle_directory = repository_root / "bundles" / spec.name
    paths = [path for path in bundle_directory.rglob("*") if path.is_file() and path.suffix not in (".pt", ".pyc")]
    assert {
        path.relative_to(bundle_directory).as_posix(): path.read_text("utf-8") for path in paths
    } == render_bundle_files(spec)


def test_committed_baselines_match_generator_output(repository_root):
    paths = (repository_root / "bundles/baselines").iterdir()
    assert {path.name: path.read_text("utf-8") for path in paths} == render_baseline_files()


@for_each_bundle
def test_metadata_matches_monai_schema(repository_root, golden_directory, spec):
    metadata = repository_root / "bundles" / spec.name / "configs/metadata.json"
    monai.bundle.verify_metadata(str(metadata), str(golden_directory / "meta_schema.json"))


@for_each_bundle
def test_network_matches_metadata(repository_root, spec):
    configs = repository_root / "bundles" / spec.name / "configs"
    paths = (str(configs / name) for name in ("metadata.json", "inference.json"))
    monai.bundle.verify_net_in_out("network_def", *paths, device="cpu", n=2)


@for_each_bundle
def test_workflows_have_monai_required_properties(repository_root, data_directory, tmp_path, spec):
    configs = repository_root / "bundles" / spec.name / "configs"
    # Checking a property instantiates it, which requires data and weights.
    make_dataset = {
        "anatomy": make_anatomy,
        "drive": make_drive,
        "stare": make_stare,
        "woives": make_woives,
        "rossa": make_rossa,
        "octa_synthetic": make_synthetic_set,
    }.get(spec.layout)
    overrides = {
        "dataset_dir": str(make_dataset(tmp_path / "data") if make_dataset else data_directory),
        "output_dir": str(tmp_path / "out"),
    }
    training = monai.bundle.create_workflow(config_file=str(configs / "train.json"), workflow_type="train", **overrides)
    assert training.check_properties() == []
    torch.save(training.network_def.state_dict(), tmp_path / "model.pt")
    overrides |= {"dataset_dir": str(data_directory / "FIVES_sample/images"), "weights": str(tmp_path / "model.pt")}
    inference = monai.bundle.create_workflow(
        config_file=str(configs / "inference.json"), workflow_type="infer", **overrides
    )
    assert inference.check_properties() == []


def test_shipped_weights_are_bare_half_precision_and_within_30_mib(repository_root):
    paths = sorted(repository_root.glob("bundles/*/models/*.pt"))
    assert [path.parents[1].name for path in paths] == sorted(spec.name for spec in CATALOGUE if spec.scores)
    assert sum(path.stat().st_size for path in paths) < 30 * 2**20
    for path in paths:
        name = path.parents[1].name
        stored = torch.load(path, weights_only=True)
        loaded = monai.bundle.load(name, bundle_dir=repository_root / "bundles", device="cpu").state_dict()
        assert stored.keys() == loaded.keys()
        assert all(torch.equal(value.to(loaded[key].dtype), loaded[key]) for key, value in stored.items())
        assert all(value.max() > 65504 for value in stored.values() if value.dtype == torch.float32)
