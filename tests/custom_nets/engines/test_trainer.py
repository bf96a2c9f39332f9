import copy

import pytest
import torch
from monai.networks.nets import BasicUNetPlusPlus
from torch import nn

from custom_nets.engines import Muon, Trainer
from custom_nets.errors import InputError
from custom_nets.networks.baselines import AnySize


@pytest.mark.parametrize("freeze_norms", [False, True])
def test_freeze_norms_fixes_running_statistics_but_not_affine_weights(freeze_norms):
    network = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8))
    initial_norm = copy.deepcopy(network[1])
    batches = [{"image": torch.rand(2, 1, 6, 6), "label": torch.rand(2, 8, 4, 4)}]
    Trainer("cpu", 2, batches, network, Muon(network.named_parameters()), nn.MSELoss(), freeze_norms=freeze_norms).run()
    assert torch.equal(network[1].running_mean, initial_norm.running_mean) == freeze_norms
    assert not torch.equal(network[1].weight, initial_norm.weight)


def test_network_with_unused_parameters_trains_in_process_group(tmp_path, monkeypatch):
    network = AnySize(BasicUNetPlusPlus(spatial_dims=2, out_channels=1, features=[4] * 6), stride=16)
    batches = [{"image": torch.rand(1, 1, 32, 32), "label": torch.rand(1, 1, 32, 32)}] * 3
    trainer = Trainer("cpu", 1, batches, network, torch.optim.AdamW(network.parameters()), nn.MSELoss())
    # A group of one process runs the same gradient reduction.
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("custom_nets.processes.get_world_size", lambda: 2)
    torch.distributed.init_process_group("gloo", init_method=(tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        trainer.run()
    finally:
        torch.distributed.destroy_process_group()
    assert trainer.state.iteration == 3


def test_out_of_memory_names_batch_size():
    def fail_to_allocate(logits, label):
        raise torch.OutOfMemoryError

    network = nn.Conv2d(1, 1, 1)
    batches = [{"image": torch.rand(2, 1, 4, 4), "label": torch.rand(2, 1, 4, 4)}]
    with pytest.raises(InputError, match="out of memory on cpu; halve --batch_size"):
        Trainer("cpu", 1, batches, network, torch.optim.AdamW(network.parameters()), fail_to_allocate).run()
