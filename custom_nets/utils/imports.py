"""Avoiding imports that a run does not need, which would delay its first result."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def hide_modules(names: Iterable[str]) -> Iterator[None]:
    """Make those of `names` that are not yet imported raise `ModuleNotFoundError`, as if they were not installed."""
    hidden_names = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden_names))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden_names:
            del sys.modules[name]


def list_hidden_modules() -> list[str]:
    return [name for name, module in sys.modules.copy().items() if module is None]
