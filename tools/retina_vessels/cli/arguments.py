"""What Fire cannot do: keep `001`, `1e3` and `a,b` as text, and reject an unknown flag before the command runs."""

import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence

from custom_nets.errors import InputError

HELP_FLAGS = {"-h", "--help"}
BOOLEANS = {"true": True, "false": False}


def _create_unknown_error(kind: str, argument: str, choices: Sequence[str]) -> InputError:
    closest = difflib.get_close_matches(argument, choices, 1)
    hint = f"did you mean {closest[0]}?" if closest else f"use {', '.join(choices)}"
    return InputError(f"unknown {kind} {argument}; {hint}")


def parse_positive_integer(name: str, value: object) -> int:
    """The value of the option `name`."""
    if not str(value).isdecimal() or not int(str(value)):
        raise InputError(f"--{name} must be a positive integer, not {value!r}")
    return int(str(value))


def _resolve_flag(flag: str, names: Sequence[str]) -> str:
    """The parameter that `flag` names, in full or by a unique initial, as Fire's help offers."""
    name = flag.lstrip("-").replace("-", "_")
    matches = [candidate for candidate in names if name in (candidate, candidate[0])]
    if len(matches) != 1:
        raise _create_unknown_error("option", flag, [f"--{name}" for name in names])
    return matches[0]


def _parse_flag(argument: str, remaining: list[str], signature: inspect.Signature) -> tuple[str, str | bool]:
    """A flag's parameter and value. A value in the next argument is removed from `remaining`."""
    flag, separator, value = argument.partition("=")
    parameters = signature.parameters
    name = _resolve_flag(
        flag, [name for name in parameters if parameters[name].kind != inspect.Parameter.VAR_POSITIONAL]
    )
    if parameters[name].default is False:
        if not separator:
            value = remaining.pop(0) if remaining and remaining[0].lower() in BOOLEANS else "true"
        if value.lower() not in BOOLEANS:
            raise InputError(f"--{name} takes no value")
        return name, BOOLEANS[value.lower()]
    if not value and (separator or not remaining or remaining[0].startswith("--")):
        raise InputError(f"--{name} needs a value")
    return name, value or remaining.pop(0)


def quote_arguments(commands: Mapping[str, Callable[..., None]], arguments: Sequence[str]) -> list[str]:
    """Validate a command line, and quote its values so that Fire does not evaluate them."""
    if not arguments or arguments[0] in HELP_FLAGS:
        return []
    command, *remaining = arguments
    if command not in commands:
        raise _create_unknown_error("command", command, list(commands))
    if HELP_FLAGS & set(remaining):
        return [command, "--", "--help"]
    signature = inspect.signature(commands[command])
    positional = []
    flags = {}
    while remaining:
        if (argument := remaining.pop(0)).startswith("-"):
            name, value = _parse_flag(argument, remaining, signature)
            flags[name] = value
        else:
            positional.append(argument)
    try:
        signature.bind(*positional, **flags)
    except TypeError as error:
        raise InputError(f"{error}; see retina-vessels {command} --help".replace("'out'", "--out")) from None
    return [command, *map(repr, positional), *(f"--{name}={value!r}" for name, value in flags.items())]
