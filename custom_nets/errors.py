"""The exception for invalid input, and the warning about a disabled optimisation."""


class InputError(ValueError):
    """A file or an option is invalid. The message names it and states the cause."""


class FallbackWarning(UserWarning):
    """An optimisation failed, and the job continues on a slower path with the same result."""


def find_input_error(error: BaseException | None) -> InputError | None:
    """Return the outermost `InputError` in the chain of causes of `error`. MONAI wraps it in `RuntimeError`s."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error
