import pytest
import torch

from custom_nets import processes


@pytest.mark.parametrize(("name", "expected"), [("cuda", "cuda:2"), ("cuda:1", "cuda:1"), ("cpu", "cpu")])
def test_cuda_without_index_is_gpu_of_local_rank(name, expected, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert processes.resolve_device(name) == torch.device(expected)
