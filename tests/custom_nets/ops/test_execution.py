import pytest
import torch

from custom_nets.errors import FallbackWarning
from custom_nets.ops.execution import PLAIN_MODE, ExecutionMode, select_execution_mode

REQUESTED = ExecutionMode(torch.bfloat16, fuse=True)


@pytest.mark.filterwarnings("error")
def test_correct_mode_is_selected_without_warning():
    assert select_execution_mode(REQUESTED, lambda mode: torch.tensor([1.02 if mode.dtype else 1.0])) == REQUESTED


@pytest.mark.parametrize("wrong_value", [2.0, torch.nan])
@pytest.mark.parametrize(
    ("faulty_option", "expected"), [("fuse", ExecutionMode(torch.bfloat16)), ("dtype", PLAIN_MODE)]
)
def test_faulty_option_is_disabled_with_one_warning(faulty_option, expected, wrong_value):
    def compute_logits(mode):
        return torch.tensor([wrong_value if getattr(mode, faulty_option) else 1.0])

    with pytest.warns(FallbackWarning, match="the logits differ") as caught_warnings:
        assert select_execution_mode(REQUESTED, compute_logits) == expected
    assert len(caught_warnings) == 1
