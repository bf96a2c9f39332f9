"""Half precision and compiled blocks, each validated against plain float32 PyTorch before it is used."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from custom_nets.errors import FallbackWarning
from custom_nets.ops.compilation import compile_blocks
from custom_nets.ops.precision import autocast, is_close

MAX_RELATIVE_ERROR = 0.25  # detects a faulty kernel; the rounding error of bfloat16 is a few percent


class ExecutionMode(NamedTuple):
    """How a network runs. The default is plain float32 PyTorch."""

    dtype: torch.dtype | None = None
    fuse: bool = False

    @contextmanager
    def activate(self, device: torch.device) -> Iterator[None]:
        with autocast(device, self.dtype), compile_blocks(self.fuse):
            yield


PLAIN_MODE = ExecutionMode()


def _find_failure(mode: ExecutionMode, compute: Callable[[ExecutionMode], Tensor], expected: Tensor) -> str | None:
    try:
        actual = compute(mode)
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, FloatingPointError) as error:  # for example, no C compiler is installed
        return str(error)
    return None if is_close(actual, expected, MAX_RELATIVE_ERROR) else "the logits differ from plain PyTorch's"


def select_execution_mode(requested: ExecutionMode, compute: Callable[[ExecutionMode], Tensor]) -> ExecutionMode:
    """Return `requested` if it computes the same logits as plain PyTorch. Otherwise warn, and return a mode that does.

    Args:
        compute: returns the logits of one fixed input in a mode, without side effects.
    """
    if requested == PLAIN_MODE:
        return requested
    expected = compute(PLAIN_MODE)
    cause = _find_failure(requested, compute, expected)
    if cause is None:
        return requested
    uncompiled = requested._replace(fuse=False)
    if requested.fuse and (uncompiled == PLAIN_MODE or _find_failure(uncompiled, compute, expected) is None):
        warnings.warn(f"running without compiled blocks, which is slower: {cause}", FallbackWarning, stacklevel=2)
        return uncompiled
    warnings.warn(
        f"running in float32 without compiled blocks, which is slower: {cause}", FallbackWarning, stacklevel=2
    )
    return PLAIN_MODE
