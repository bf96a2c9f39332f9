import pytest
import torch
from small_networks import for_each_network, make_small_network

from custom_nets.errors import InputError
from custom_nets.networks.weights import load_weights, save_weights


def test_load_weights_reads_data_parallel_checkpoint(tmp_path):
    source = make_small_network("pgmamba")
    torch.save({"epoch": 3, "model_state_dict": torch.nn.DataParallel(source).state_dict()}, tmp_path / "model.pt")
    loaded = load_weights(make_small_network("pgmamba"), tmp_path / "model.pt")
    torch.testing.assert_close(loaded.state_dict(), source.cpu().state_dict(), atol=0, rtol=0)


def test_load_weights_rejects_missing_keys(tmp_path):
    save_weights(make_small_network("pgmamba", gate=False), tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"model\.pt does not contain weights for this PGMamba.*fov_gate"):
        load_weights(make_small_network("pgmamba"), tmp_path / "model.pt")


@for_each_network
@torch.no_grad()
def test_resize_head_initializes_each_class_with_mean_logits(network_name, tmp_path):
    source = make_small_network(network_name, out_channels=2).eval()
    save_weights(source, tmp_path / "model.pt")
    network = make_small_network(network_name, out_channels=3).eval()
    with pytest.raises(InputError, match="size mismatch"):
        load_weights(network, tmp_path / "model.pt")
    load_weights(network, tmp_path / "model.pt", resize_head=True)
    image = torch.rand(1, 1, 16, 16)
    torch.testing.assert_close(network(image), source(image).mean(1, keepdim=True).expand(1, 3, 16, 16))
