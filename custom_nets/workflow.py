"""Running a bundle's configs, and reporting the `InputError`s that MONAI wraps in `RuntimeError`s."""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

import monai.bundle

from custom_nets.errors import find_input_error


def run_bundle(config_files: Sequence[Path | str], **overrides: object) -> None:
    """Call `monai.bundle.run`. If it fails because of an `InputError`, raise that error."""
    try:
        monai.bundle.run(config_file=[str(path) for path in config_files], **overrides)  # type: ignore[arg-type]
    except RuntimeError as error:
        if input_error := find_input_error(error):
            raise input_error from input_error.__cause__
        raise


def is_monai_command() -> bool:
    """Return True if this process was started as `python -m monai.bundle`."""
    main_spec = getattr(sys.modules["__main__"], "__spec__", None)
    return main_spec is not None and main_spec.name == "monai.bundle.__main__"


def install_exception_hook() -> None:
    """Print one line instead of the tracebacks if the process ends because of an `InputError`."""
    previous_hook = sys.excepthook

    def report_exception(error_type: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if input_error := find_input_error(error):
            print(f"error: {input_error}", file=sys.stderr)
        else:
            previous_hook(error_type, error, trace)

    sys.excepthook = report_exception
