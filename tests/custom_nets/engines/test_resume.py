import errno
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from helpers import make_woives

from custom_nets.errors import InputError
from custom_nets.workflow import run_bundle

TINY_RUN = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "crop_size": 64}
TINY_RUN |= {"network_def#width": 16, "network_def#depths": [1, 1]}
CHECKPOINT = Path("run/checkpoint.pt")


@pytest.fixture(scope="module")
def train(repository_root, tmp_path_factory):
    dataset_directory = make_woives(tmp_path_factory.mktemp("data"))

    def run_training(output_dir="run", **overrides):
        config_file = repository_root / "bundles/pgmamba_woives/configs/train.json"
        run_bundle([config_file], dataset_dir=str(dataset_directory), output_dir=output_dir, **TINY_RUN | overrides)

    return run_training


@pytest.fixture(scope="module")
def finished_run(train, tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    train(str(directory))
    return directory


@pytest.fixture(autouse=True)
def _copy_finished_run(finished_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(finished_run, "run")


def read_step_count():
    return torch.load(CHECKPOINT)["optimizer"][0]["step"]


def test_finished_run_is_unchanged_by_rerun_and_extended_by_more_epochs(train):
    content = CHECKPOINT.read_bytes()
    train()
    assert CHECKPOINT.read_bytes() == content
    train(epochs=2)
    assert read_step_count() == 4


def test_execution_options_may_change_on_resuming(train):
    options = {"network_def#backend": "reference", "inferer#mixed_precision": False, "optimizer#fused": False}
    train(epochs=2, mixed_precision=False, patience=100, val_interval=2, **options)
    assert read_step_count() == 4


@pytest.mark.parametrize(
    ("overrides", "expected_change"),
    [
        ({"fold": 1}, "images"),
        ({"optimizer#_target_": "custom_nets.engines.Muon"}, "optimizer"),
        ({"optimizer#weight_decay": 0.5}, r"optimizer\.weight_decay \(0\.01, now 0\.5\)"),
        ({"scheduler#end_lr": 1e-5}, r"scheduler\.end_lr"),
        ({"loss#_target_": "custom_nets.losses.BceDiceLoss"}, r"loss \(DiceMseLoss, now BceDiceLoss\)"),
        ({"preparation#1#power": 2}, r"preprocessing\.3\.power \(1\.5, now 2\)"),
        ({"soft_labels": False}, r"preprocessing\.1\.soft"),
        ({"network_def#drop_path": 0.5}, r"network_def\S+drop_prob"),
        ({"threshold": 0.3}, r"postprocessing\.0\.threshold \(0\.5, now 0\.3\)"),
    ],
)
def test_changed_configuration_is_refused(train, overrides, expected_change):
    with pytest.raises(InputError, match=f"from a run with other {expected_change}"):
        train(**overrides)


def test_format_1_checkpoint_resumes_and_then_records_configuration(train):
    checkpoint = torch.load(CHECKPOINT)
    del checkpoint["configuration"]
    torch.save(checkpoint | {"format": 1}, CHECKPOINT)
    train(epochs=2)
    assert read_step_count() == 4
    with pytest.raises(InputError, match="threshold"):
        train(epochs=3, threshold=0.3)


def test_unknown_format_and_corrupt_checkpoint_are_refused(train):
    torch.save(torch.load(CHECKPOINT) | {"format": 99}, CHECKPOINT)
    with pytest.raises(InputError, match=r"checkpoint\.pt has checkpoint format 99"):
        train()
    CHECKPOINT.write_bytes(CHECKPOINT.read_bytes()[:1000])
    with pytest.raises(InputError, match="cannot read the checkpoint"):
        train()


def test_weights_without_checkpoint_are_not_overwritten(train):
    CHECKPOINT.unlink()
    with pytest.raises(InputError, match=r"model\.pt exists, and training would replace it"):
        train()


def test_locked_output_directory_is_refused(train):
    with FileLock("other/.lock"), pytest.raises(InputError, match="another run is writing"):
        train("other")
    assert not Path("other/checkpoint.pt").exists()


def test_full_disk_raises_input_error_and_preserves_checkpoint(train, monkeypatch):
    def write_partially(path, content):
        path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space left.*same command resumes"):
        patch.setattr("pathlib.Path.write_bytes", write_partially)
        train(epochs=2)
    train(epochs=2)
    assert read_step_count() == 4
