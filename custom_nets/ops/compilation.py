"""Opt-in compilation of blocks, for jobs that are long enough to recover the compile time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor, nn

MAX_RECOMPILATIONS = 64  # one block class is compiled once for each width and input size

_is_enabled = ContextVar("compile_blocks", default=False)


@contextmanager
def compile_blocks(enabled: bool) -> Iterator[None]:
    """If `enabled`, run each `CompilableModule` through `torch.compile` in this context."""
    token = _is_enabled.set(enabled)
    try:
        yield
    finally:
        _is_enabled.reset(token)


@cache
def _compile_function(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return torch.compile(function, dynamic=False)


class CompilableModule(nn.Module):
    """A block that gains from kernel fusion. Its `forward` is not wrapped, so that TorchScript can compile it."""

    def __call__(self, *inputs: Tensor | None) -> Tensor:
        if torch.compiler.is_compiling() or not _is_enabled.get():
            return super().__call__(*inputs)
        with torch._dynamo.config.patch(recompile_limit=MAX_RECOMPILATIONS):
            return _compile_function(type(self).forward)(self, *inputs)
