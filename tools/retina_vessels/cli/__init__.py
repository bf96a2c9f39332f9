"""The `retina-vessels` command. Each subcommand imports its implementation when it runs, so `--help` is fast."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib.metadata import version

import fire

from custom_nets.errors import InputError
from custom_nets.utils.workers import GC_THRESHOLD
from retina_vessels.cli import bundles, cohorts, labelling, studies
from retina_vessels.cli.arguments import quote_arguments

ENVIRONMENT = {
    "THP_MEM_ALLOC_ENABLE": "1",  # huge pages save a quarter of PyTorch's time on a CPU
    "GOMP_SPINCOUNT": "10000",  # PyTorch's idle threads would otherwise spin on the cores that ours need
    "PAGER": "-",
}
RESUME_HINT = "Finished images are kept, and the same command does the rest."

COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command for module in (cohorts, studies, bundles, labelling) for command in module.COMMANDS
}


def main() -> None:
    """The exit status is 1 if an input failed, and 2 for an invalid command."""
    if sys.argv[1:] == ["--version"]:
        print("retina-vessels", version("retina-vessels"))
        return
    gc.set_threshold(GC_THRESHOLD)
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    try:
        fire.Fire(COMMANDS, quote_arguments(COMMANDS, sys.argv[1:]), "retina-vessels")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        sys.exit(f"error: {error}. {RESUME_HINT}")
    except KeyboardInterrupt:
        print(f"Stopped. {RESUME_HINT}", file=sys.stderr)
        sys.exit(130)
    finally:
        if "triton" not in sys.modules:  # it would report its uncollected objects as leaks
            atexit.register(gc.freeze)  # skips a full collection at exit
