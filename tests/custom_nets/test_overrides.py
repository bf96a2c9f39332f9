import monai.bundle
import pytest
import torch
from helpers import make_rossa

from custom_nets.errors import InputError, find_input_error
from custom_nets.workflow import run_bundle


@pytest.fixture
def config_file(repository_root):
    return str(repository_root / "bundles/pgmamba_rossa/configs/train.json")


def resolve_key(config_file, key, **overrides):
    return monai.bundle.create_workflow(config_file=config_file, **overrides).parser.get_parsed_content(key)


@pytest.mark.parametrize(("key", "suggestion"), [("learning_rte", "learning_rate"), ("epoch", "epochs")])
def test_unknown_key_is_rejected_before_training_with_nearest_key(config_file, tmp_path, key, suggestion):
    with pytest.raises(InputError, match=f"unknown setting --{key}; did you mean --{suggestion}"):
        run_bundle([config_file], output_dir=str(tmp_path / "run"), **{key: 1})
    assert not (tmp_path / "run").exists()


def test_new_key_that_the_config_refers_to_is_accepted(config_file):
    assert resolve_key(config_file, "epochs", epochs="@budget", budget=3) == 3


@pytest.mark.parametrize(
    ("overrides", "key", "expected"),
    [
        ({"freeze_norms": "false"}, "freeze_norms", False),
        ({"crops::flip_x": "false"}, "crops#flip_x", False),
        ({"clip_norm": "null"}, "clip_norm", None),
        ({"amp": "false"}, "mixed_precision", False),
        ({"lr": 0.5}, "learning_rate", 0.5),
    ],
)
def test_json_constants_and_model_zoo_ids_take_effect(config_file, overrides, key, expected):
    assert resolve_key(config_file, key, **overrides) == expected


def test_deterministic_false_as_string_is_false(config_file):
    resolve_key(config_file, "seed", deterministic="false")
    assert not torch.are_deterministic_algorithms_enabled()


def test_model_zoo_id_conflicts_with_native_key(config_file):
    with pytest.raises(RuntimeError) as raised:
        resolve_key(config_file, "learning_rate", lr=0.1, learning_rate=0.2)
    assert "same setting" in str(find_input_error(raised.value))


def test_schedule_follows_trainer_max_epochs(config_file, tmp_path):
    overrides = {"train#trainer#max_epochs": 2, "steps_per_epoch": 2, "batch_size": 2, "crop_size": 32}
    run_bundle([config_file], dataset_dir=str(make_rossa(tmp_path)), output_dir=str(tmp_path / "run"), **overrides)
    checkpoint = torch.load(tmp_path / "run/checkpoint.pt")
    assert checkpoint["epoch"] == 2
    assert checkpoint["learning_rates"] == pytest.approx([0])  # the end of the cosine
