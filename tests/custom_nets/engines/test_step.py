import copy

import pytest
import torch
from small_networks import DEVICE, for_each_network, make_small_network, requires_gpu

from custom_nets.engines.step import TrainingStep
from custom_nets.errors import FallbackWarning
from custom_nets.losses import BceDiceLoss


def record_losses(step, step_count=25):
    torch.manual_seed(1)
    batches = torch.nn.functional.avg_pool2d(torch.randn(step_count, 4, 26, 26), 3, 1)[:, :, None].to(DEVICE)
    return torch.stack([step(batch, (batch > 0.2).float()).detach().clone() for batch in batches]).cpu()


def train_copy(network, dtype=None, fuse=False):
    network = copy.deepcopy(network).to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3, fused=True)
    return record_losses(TrainingStep(network, BceDiceLoss(), optimizer, dtype, fuse))


@for_each_network
@pytest.mark.parametrize(
    ("dtype", "fuse"),
    [
        (None, False),
        pytest.param(torch.bfloat16, False, marks=requires_gpu),
        pytest.param(torch.float16, False, marks=requires_gpu),
        pytest.param(torch.bfloat16, True, marks=requires_gpu),
    ],
)
def test_losses_match_plain_pytorch_training(network_name, dtype, fuse):
    network = make_small_network(network_name)
    reference = make_small_network(network_name, backend="reference").to(DEVICE)
    reference.load_state_dict(network.state_dict())
    optimizer = torch.optim.AdamW(reference.parameters(), 3e-3)

    def run_reference_step(images, labels):
        optimizer.zero_grad()
        loss = BceDiceLoss()(reference(images), labels)
        loss.backward()
        optimizer.step()
        return loss

    expected = record_losses(run_reference_step)
    assert expected[-1] < 0.85 * expected[0]
    # Loss scaling skips the first steps in float16.
    tolerance = {None: 0.01, torch.bfloat16: 0.04, torch.float16: 0.15}[dtype]
    torch.testing.assert_close(train_copy(network, dtype, fuse), expected, atol=tolerance, rtol=0)


@for_each_network
def test_deterministic_training_is_bitwise_reproducible(network_name, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    network = make_small_network(network_name)
    dtype = torch.bfloat16 if DEVICE.type == "cuda" else None
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.equal(train_copy(network, dtype), train_copy(network, dtype))
    finally:
        torch.use_deterministic_algorithms(False)


@for_each_network
def test_compiler_failure_falls_back_to_eager_mode(network_name, monkeypatch):
    def fail_to_compile(*_, **__):
        raise OSError("no C compiler")

    network = make_small_network(network_name)
    monkeypatch.setattr("torch._inductor.compile_fx.compile_fx", fail_to_compile)
    torch.compiler.reset()
    with pytest.warns(FallbackWarning, match="(?s)without compiled blocks.*no C compiler"):
        actual = train_copy(network, fuse=True)
    torch.testing.assert_close(actual, train_copy(network), atol=0.01, rtol=0)


@for_each_network
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_loss_matches_float32_on_cpu(network_name, dtype):
    network = make_small_network(network_name)
    image = torch.randn(2, 1, 24, 40)
    label = (image > 1).float()
    expected = BceDiceLoss()(network(image), label)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    actual = TrainingStep(network, BceDiceLoss(), optimizer, dtype, fuse=False, clip_norm=1)(image, label)
    assert actual.item() == pytest.approx(expected.item(), rel=0.01)


def test_non_finite_half_precision_gradient_falls_back_without_side_effects():
    def corrupt_gradient(module, inputs, output):
        if output.requires_grad and output.dtype == torch.bfloat16:
            output.register_hook(lambda gradient: gradient * torch.nan)

    network = torch.nn.Sequential(torch.nn.Conv2d(1, 1, 1), torch.nn.BatchNorm2d(1), torch.nn.Dropout(0.1))
    network[0].register_forward_hook(corrupt_gradient)
    with pytest.warns(FallbackWarning, match="in float32.*gradients are not finite"):
        actual = train_copy(network, torch.bfloat16)
    torch.testing.assert_close(actual, train_copy(network))
