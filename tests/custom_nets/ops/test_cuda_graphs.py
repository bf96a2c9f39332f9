"""The runner's logic, with CUDA's graph API simulated on the CPU. test_step.py runs the real one on a GPU."""

import warnings
from contextlib import contextmanager, nullcontext

import pytest
import torch

from custom_nets.ops.cuda_graphs import WARM_UP_CALLS, CudaGraphRunner
from custom_nets.ops.snapshot import Snapshot

CPU = torch.device("cpu")
CALL_COUNT = 6


class NoisyStep:
    """A function that uses random numbers and modifies a parameter and a counter."""

    def __init__(self):
        self.weight = torch.zeros(4)
        self.counter = torch.zeros(())

    def __call__(self, increment):
        self.counter += 1
        self.weight += self.counter * increment + torch.rand(4)
        return self.weight.sum()


class SimulatedGraph:
    def __init__(self, runner, step, fault):
        self.runner = runner
        self.step = step
        self.fault = fault
        self.replay_count = 0

    @contextmanager
    def capture(self, *_, **__):
        snapshot = Snapshot([self.step.weight, self.step.counter], CPU)
        yield
        if self.fault == "capture error":
            raise RuntimeError("operation not permitted when stream is capturing")
        snapshot.restore()  # a capture records kernels without running them

    def replay(self):
        self.replay_count += 1
        self.runner.static_output.copy_(self.step(*self.runner.static_inputs))
        if self.fault == "wrong output":
            self.runner.static_output.mul_(2)
        if self.fault == "wrong update":
            self.step.weight.fill_(torch.nan)


def record_outputs(function):
    torch.manual_seed(0)
    return [float(function(torch.tensor(float(index)))) for index in range(CALL_COUNT)]


@pytest.mark.parametrize(
    ("fault", "expected_replays"),
    [(None, CALL_COUNT - WARM_UP_CALLS), ("wrong output", 1), ("wrong update", 1), ("capture error", 0)],
)
def test_results_equal_direct_calls_with_any_graph_fault(fault, expected_replays, monkeypatch):
    step = NoisyStep()
    runner = CudaGraphRunner(step, CPU, lambda: [step.weight], lambda: [step.counter])
    runner.uses_graph = True
    runner.stream = None
    runner.graph = SimulatedGraph(runner, step, fault)
    monkeypatch.setattr(torch.cuda, "graph", runner.graph.capture)
    for name in ("device", "stream", "synchronize", "get_sync_debug_mode", "set_sync_debug_mode"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: nullcontext())
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        assert record_outputs(runner) == record_outputs(NoisyStep())
    assert runner.graph.replay_count == expected_replays
    assert len(caught_warnings) == (1 if fault else 0)
