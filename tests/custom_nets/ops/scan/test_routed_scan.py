import math
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch

from custom_nets.errors import FallbackWarning
from custom_nets.ops.scan import BACKENDS, routed_scan, select_backend
from custom_nets.ops.scan.backend_check import validate_backend

HAS_GPU = torch.cuda.is_available()
requires_gpu = pytest.mark.skipif(not HAS_GPU, reason="requires a CUDA GPU")
requires_triton = pytest.mark.skipif(not find_spec("triton"), reason="requires Triton")
requires_mamba_ssm = pytest.mark.skipif(
    not (HAS_GPU and find_spec("mamba_ssm")), reason="requires mamba-ssm and a CUDA GPU"
)
TOLERANCE = {torch.float32: 5e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}
RESULT_NAMES = ("y", "x", "projected", "dt_weight", "dt_bias", "a")


def make_inputs(batch, length, channels, route_count, rank, state_count):
    return [
        torch.randn(batch, length, channels),
        torch.randn(batch, length, route_count, rank + 2 * state_count),
        torch.randn(route_count, channels, rank) / math.sqrt(rank),
        torch.randn(route_count, channels) * 2 - 3,
        -torch.randn(route_count, channels, state_count).exp(),
        torch.stack([torch.randperm(length) for _ in range(route_count)]).int(),
    ]


def compute_output_and_gradients(inputs, dy, backend):
    leaves = [tensor.detach().requires_grad_() for tensor in inputs[:-1]]
    y = routed_scan(*leaves, inputs[-1], backend)
    return [y.detach(), *torch.autograd.grad(y, leaves, dy.to(y))]


def assert_matches_reference(backend, inputs, dtype=torch.float32):
    device = "cuda" if HAS_GPU and backend != "numba" else "cpu"
    inputs = [tensor.to(device, dtype if index < 2 else None) for index, tensor in enumerate(inputs)]
    dy = torch.randn_like(inputs[0])
    expected = compute_output_and_gradients([*(tensor.double() for tensor in inputs[:-1]), inputs[-1]], dy, "reference")
    actual = compute_output_and_gradients(inputs, dy, backend)
    assert actual[0].dtype == dtype
    for name, actual_tensor, expected_tensor in zip(RESULT_NAMES, actual, expected, strict=True):
        assert (actual_tensor - expected_tensor).norm() <= TOLERANCE[dtype] * expected_tensor.norm(), name


@pytest.fixture(autouse=True)
def _fill_uninitialized_memory_with_nan():
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


def test_reference_matches_closed_form_result():
    # dt = 1 and exp(dt * a) = 1/2. Visiting x = 4, 1, 2 with B = 2 gives the states 8, 6, 7; C = 3.
    x = torch.tensor([1.0, 2.0, 4.0]).view(1, 3, 1)
    projected = torch.tensor([0.0, 2.0, 3.0]).expand(1, 3, 1, 3)
    bias, a = torch.full((1, 1), math.log(math.e - 1)), torch.full((1, 1, 1), -math.log(2))
    y = routed_scan(x, projected, torch.ones(1, 1, 1), bias, a, torch.tensor([[2, 0, 1]]), "reference")
    assert y.flatten().tolist() == pytest.approx([18, 21, 24])


SMALL_SHAPES = [(1, 1, 1, 1, 1, 1), (2, 13, 35, 2, 3, 3), (1, 107, 5, 1, 2, 2), (1, 9, 3, 1, 1, 18)]
LARGE_SHAPES = [(2, 333, 70, 6, 5, 16), (3, 1024, 192, 4, 12, 16), (1, 2051, 33, 6, 1, 40), (24, 50, 500, 6, 24, 16)]


@pytest.mark.parametrize("shape", SMALL_SHAPES + LARGE_SHAPES[:3])
def test_numba_matches_reference(shape):
    assert_matches_reference("numba", make_inputs(*shape))


@requires_triton
@pytest.mark.parametrize("shape", SMALL_SHAPES + [pytest.param(shape, marks=requires_gpu) for shape in LARGE_SHAPES])
def test_triton_matches_reference(shape):
    assert_matches_reference("triton", make_inputs(*shape))


@requires_mamba_ssm
def test_mamba_ssm_matches_reference():
    assert_matches_reference("mamba_ssm", make_inputs(*LARGE_SHAPES[0]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("backend", ["numba", pytest.param("triton", marks=requires_gpu)])
def test_half_precision_matches_reference(backend, dtype):
    assert_matches_reference(backend, make_inputs(*LARGE_SHAPES[0]), dtype)


@pytest.mark.parametrize("backend", ["numba", pytest.param("triton", marks=requires_triton)])
def test_extreme_step_sizes_match_reference(backend):
    inputs = make_inputs(1, 11, 4, 1, 1, 2)
    inputs[3] = torch.tensor([[-100.0, -9.0, 25.0, 200.0]])
    assert_matches_reference(backend, inputs)


@pytest.mark.parametrize("backend", ["numba", pytest.param("triton", marks=requires_gpu)])
def test_results_are_bitwise_reproducible(backend):
    inputs = [tensor.to("cuda" if backend == "triton" else "cpu") for tensor in make_inputs(*LARGE_SHAPES[1])]
    dy = torch.randn_like(inputs[0])
    first, second = (compute_output_and_gradients(inputs, dy, backend) for _ in range(2))
    assert all(map(torch.equal, first, second))


@requires_gpu
def test_offsets_do_not_overflow_32_bits():
    if torch.cuda.mem_get_info()[0] < 60 * 2**30:
        pytest.skip("requires 60 GiB of GPU memory")
    single_image = [tensor.cuda() for tensor in make_inputs(1, 16384, 256, 2, 4, 16)]
    single_image[:2] = [tensor.bfloat16() for tensor in single_image[:2]]
    large_batch = [*(tensor.expand(260, *tensor.shape[1:]) for tensor in single_image[:2]), *single_image[2:]]
    assert 2 * large_batch[0].numel() > 2**31
    dy = torch.randn_like(single_image[0])
    expected = compute_output_and_gradients(single_image, dy, "triton")
    actual = compute_output_and_gradients(large_batch, dy.expand_as(large_batch[0]), "triton")
    for actual_tensor, expected_tensor in zip(actual[:3], expected[:3], strict=True):
        assert (actual_tensor[-1] - expected_tensor[0]).float().norm() < TOLERANCE[
            torch.bfloat16
        ] * expected_tensor.float().norm()


@pytest.mark.parametrize(
    ("device", "backend"),
    [("cpu", "numba"), ("meta", "reference"), pytest.param("cuda", "triton", marks=requires_gpu)],
)
def test_auto_selects_kernel_for_device(device, backend):
    assert select_backend(torch.device(device), torch.float32, 16, True) == backend


def test_validate_backend_rejects_incorrect_and_unavailable_kernels():
    arguments = (torch.device("cpu"), torch.float32, 4, True)

    def scan_with_wrong_gradient(x, *others):
        return BACKENDS["reference"]()(2 * x - x.detach(), *others)

    assert validate_backend(BACKENDS["numba"], *arguments)
    with pytest.warns(FallbackWarning, match="results differ"):
        assert not validate_backend(lambda: scan_with_wrong_gradient, *arguments)
    with pytest.warns(FallbackWarning, match="a fast scan kernel is not used"):
        assert not validate_backend(BACKENDS["mamba_ssm"], *arguments)


def test_explicit_backend_raises_instead_of_falling_back():
    inputs = make_inputs(*SMALL_SHAPES[0])
    with pytest.raises((ImportError, RuntimeError)):
        routed_scan(*inputs, "mamba_ssm")
    with pytest.raises(ValueError, match="numba scan requires a CPU tensor"):
        routed_scan(*(tensor.to("meta") for tensor in inputs), "numba")
    with pytest.raises(ValueError, match="unknown scan back end 'cuda'"):
        routed_scan(*inputs, "cuda")


def test_shape_mismatch_raises_value_error():
    inputs = make_inputs(*SMALL_SHAPES[1])
    with pytest.raises(ValueError, match=r"routes must have shape \(2, 13\)"):
        routed_scan(*inputs[:-1], inputs[-1][:, :-1])


@requires_triton
@pytest.mark.parametrize("target", [("90", "bf16", "16"), ("75", "fp16", "4"), ("86", "fp32", "2")])
def test_kernels_compile_for_gpu_targets_without_barriers(target):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "benchmarks.instructions", *target]
    lines = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.splitlines()
    # A barrier in the main loop means that Triton moves a tile through shared memory.
    assert [line.endswith("; 0 barriers") for line in lines] == [True] * 5, lines


def test_select_backend_has_attributes_of_assume_constant_result():
    attributes = vars(torch.compiler.assume_constant_result(lambda: None))
    assert attributes and attributes.items() <= vars(select_backend).items()
