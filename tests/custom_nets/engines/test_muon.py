import copy

import pytest
import torch
from torch import nn

from custom_nets.engines import Muon

OPTIONS = {"lr": 0.01, "weight_decay": 0.5}


def run_random_step(network, optimizer, seed):
    generator = torch.Generator().manual_seed(seed)
    for parameter in network.parameters():
        parameter.grad = torch.randn(parameter.shape, generator=generator)
    optimizer.step()


@pytest.mark.parametrize("channels", [(4, 16), (2, 40)])
def test_convolution_update_matches_pytorch_muon_and_adamw(channels):
    conv = nn.Conv2d(*channels, 3).to(memory_format=torch.channels_last)
    linear = nn.Linear(channels[0] * 9, channels[1])
    linear.load_state_dict({"weight": conv.weight.flatten(1), "bias": conv.bias})
    initial_weight = linear.weight.detach().clone()
    muon = Muon(conv.named_parameters(), **OPTIONS)
    pytorch_muon = torch.optim.Muon([linear.weight], momentum=0.9, adjust_lr_fn="match_rms_adamw", **OPTIONS)
    adamw = torch.optim.AdamW([linear.bias], **OPTIONS)
    for seed in range(5):
        run_random_step(conv, muon, seed)
        run_random_step(linear, pytorch_muon, seed)
        adamw.step()
    # PyTorch orthogonalises in bfloat16.
    assert (conv.weight.flatten(1) - linear.weight).norm() < 0.03 * (linear.weight - initial_weight).norm()
    torch.testing.assert_close(conv.bias, linear.bias)


def test_batched_update_matches_separate_updates():
    layers = nn.ModuleList([nn.Conv2d(4, 16, 3), nn.Linear(8, 16), nn.Linear(50, 16), nn.Linear(16, 9)])
    separate_layers = copy.deepcopy(layers)
    for parameter, separate_parameter in zip(layers.parameters(), separate_layers.parameters(), strict=True):
        parameter.grad = torch.randn_like(parameter) * torch.rand(())
        separate_parameter.grad = parameter.grad.clone()
    for network in (layers, *separate_layers):
        Muon(network.named_parameters(), **OPTIONS).step()
    torch.testing.assert_close(layers.state_dict(), separate_layers.state_dict())


def test_infinite_gradient_leaves_weights_finite():
    layer = nn.Linear(8, 8, bias=False)
    layer.weight.grad = torch.full((8, 8), torch.inf)
    Muon(layer.named_parameters()).step()
    assert layer.weight.isfinite().all()


@pytest.mark.parametrize("unscale_first", [False, True])
def test_loss_scaling_skips_overflow_step_and_otherwise_changes_nothing(unscale_first):
    layer = nn.Linear(8, 8)
    reference = copy.deepcopy(layer)
    optimizer, reference_optimizer = (
        Muon(module.named_parameters(), fused=True, **OPTIONS) for module in (layer, reference)
    )
    scaler = torch.amp.GradScaler("cpu")
    for overflows in (False, True, False):
        inputs = torch.randn(16, 8)
        optimizer.zero_grad()
        scaler.scale(layer(inputs).square().mean()).backward()
        if overflows:
            layer.weight.grad[0, 0] = torch.inf
        else:
            reference_optimizer.zero_grad()
            reference(inputs).square().mean().backward()
            reference_optimizer.step()
        if unscale_first:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        torch.testing.assert_close(layer.state_dict(), reference.state_dict())
