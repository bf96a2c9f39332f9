"""Running a function as a CUDA graph, which removes the overhead of launching its kernels one by one."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from custom_nets.errors import FallbackWarning
from custom_nets.ops.precision import is_close
from custom_nets.ops.snapshot import Snapshot

WARM_UP_CALLS = 2  # compilation, autotuning and lazy allocation must finish before the capture
MAX_RELATIVE_ERROR = 0.25  # of the first replay; some kernels are not deterministic


def _list_tensors(output: object) -> list[Tensor]:
    values = output.values() if isinstance(output, dict) else [output]
    return [value for value in values if isinstance(value, Tensor)]


def _flatten_changes(before: Snapshot, values: Iterable[Tensor]) -> Tensor:
    changes = [(new.detach().float() - old.float()).flatten() for old, new in zip(before.values, values, strict=True)]
    return torch.cat(changes) if changes else torch.zeros(1)


@contextmanager
def _warn_on_sync() -> Iterator[None]:
    previous_mode = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("warn")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous_mode)


class CudaGraphRunner[Output]:
    """Capture `function` as a CUDA graph and replay it. On other devices, or if the capture fails, call it directly.

    `function` must take tensors of fixed shapes and must not synchronise with the device. After the capture, every
    call returns the same tensors, overwritten. The first replay must match a direct call from the same state.

    Args:
        list_parameters: returns the tensors that `function` updates, whose changes are compared too.
        list_other_state: returns the other tensors that `function` modifies.
    """

    def __init__(
        self,
        function: Callable[..., Output],
        device: torch.device,
        list_parameters: Callable[[], Iterable[Tensor]] = tuple,
        list_other_state: Callable[[], Iterable[Tensor]] = tuple,
    ) -> None:
        self.function = function
        self.list_parameters = list_parameters
        self.list_other_state = list_other_state
        self.device = device
        self.call_count = 0
        self.uses_graph = device.type == "cuda"
        if self.uses_graph:
            self.stream = torch.cuda.Stream(device)
            self.graph = torch.cuda.CUDAGraph()

    def _call_on_capture_stream(self, inputs: tuple[Tensor, ...], detect_sync: bool = False) -> Output:
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream), _warn_on_sync() if detect_sync else nullcontext():
            output = self.function(*inputs)
        torch.cuda.synchronize()
        return output

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> Output:
        """Call the function. The last warm-up call also detects synchronisation, which cannot be captured."""
        if self.call_count < WARM_UP_CALLS:
            return self._call_on_capture_stream(inputs)
        with warnings.catch_warnings(record=True) as caught_warnings:
            warnings.simplefilter("always")
            output = self._call_on_capture_stream(inputs, detect_sync=True)
        for warning in caught_warnings:
            if "called a synchronizing" in str(warning.message):
                self._disable_graph(f"{warning.filename}:{warning.lineno} synchronises with the GPU")
                break
        return output

    def _take_snapshots(self) -> tuple[Snapshot, Snapshot]:
        return Snapshot(self.list_parameters(), self.device), Snapshot(self.list_other_state(), self.device)

    def _capture_and_validate(self, inputs: tuple[Tensor, ...]) -> Output:
        """Call the function directly, and then capture and replay it from the same state. Keep the direct result."""
        initial_parameters, initial_state = self._take_snapshots()
        expected = self._call_on_capture_stream(inputs)
        final_parameters, final_state = self._take_snapshots()
        initial_parameters.restore()
        initial_state.restore()
        self.static_inputs = [tensor.clone() for tensor in inputs]
        try:
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.static_output = self.function(*self.static_inputs)
            self.graph.replay()
        except RuntimeError as error:
            self._disable_graph(str(error))
        else:
            replayed = [
                *_list_tensors(self.static_output),
                _flatten_changes(initial_parameters, self.list_parameters()),
            ]
            direct = [*_list_tensors(expected), _flatten_changes(initial_parameters, final_parameters.values)]
            if not all(is_close(*pair, MAX_RELATIVE_ERROR) for pair in zip(replayed, direct, strict=True)):
                self._disable_graph("its first replay differs from a direct call")
        final_parameters.restore()
        final_state.restore()
        return expected

    def _disable_graph(self, cause: str) -> None:
        warnings.warn(f"running without a CUDA graph, which is slower: {cause}", FallbackWarning, stacklevel=2)
        self.uses_graph = False

    def __call__(self, *inputs: Tensor) -> Output:
        self.call_count += 1
        if not self.uses_graph:
            return self.function(*inputs)
        with torch.cuda.device(self.device):
            if self.call_count <= WARM_UP_CALLS:
                return self._warm_up(inputs)
            if self.call_count == WARM_UP_CALLS + 1:
                return self._capture_and_validate(inputs)
            for static_input, tensor in zip(self.static_inputs, inputs, strict=True):
                static_input.copy_(tensor)
            self.graph.replay()
            return self.static_output
