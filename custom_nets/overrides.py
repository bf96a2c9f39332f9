"""Validating the overrides of `monai.bundle.run`, which ignores an unknown key and reads `false` as a string."""

import difflib
import inspect
import json
import re
from collections.abc import Mapping
from pathlib import Path

from monai.bundle import ConfigParser, ConfigWorkflow, create_workflow

from custom_nets.errors import InputError

# The ids that the bundles of MONAI's model zoo use for the same settings.
MODEL_ZOO_KEYS = {
    "amp": "mixed_precision",
    "lr": "learning_rate",
    "max_epochs": "epochs",
    "num_epochs": "epochs",
    "train#trainer#amp": "mixed_precision",
    "train#trainer#max_epochs": "epochs",
}
JSON_CONSTANTS = {"true": True, "false": False, "null": None}


def find_initializing_workflow() -> tuple[ConfigWorkflow, dict[str, object]] | None:
    """Return the workflow that `create_workflow` is initialising in this thread, and its overrides.

    MONAI passes neither to a config's expressions, so they are read from the call stack.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not create_workflow.__code__:
        frame = frame.f_back
    workflow = frame.f_locals.get("workflow_") if frame else None
    if frame is None or not isinstance(workflow, ConfigWorkflow):
        return None
    return workflow, dict(frame.f_locals.get("_args", {}))


def _list_known_keys(parser: ConfigParser, config_directory: Path) -> set[str]:
    """Return the top-level keys that any of the bundle's configs defines, or that the merged config refers to."""
    keys = set(re.findall(r"[@%](\w+)", json.dumps(parser.get(), default=str)))
    for path in config_directory.glob("*.json"):
        if path.name != "metadata.json":
            keys.update(ConfigParser.load_config_file(path))
    return keys


def _check_key(key: str, known_keys: set[str]) -> None:
    # MONAI raises for a nested id whose parent does not exist, and a component raises for an unknown argument.
    if "#" in key or key.startswith(("+", "_")) or key in known_keys:
        return
    suggestions = difflib.get_close_matches(key, sorted(known_keys), n=1)
    advice = f"did you mean --{suggestions[0]}?" if suggestions else "use a top-level key of train.json"
    raise InputError(f"unknown setting --{key}; {advice}")


def normalize_overrides(workflow: ConfigWorkflow, overrides: Mapping[str, object]) -> None:
    """Reject unknown keys, and apply JSON's constants and the model zoo's ids to the workflow's config."""
    parser = workflow.parser
    config_overrides = {key.replace("::", "#"): value for key, value in overrides.items()}
    for name in inspect.signature(ConfigWorkflow).parameters:
        config_overrides.pop(name, None)
    known_keys = _list_known_keys(parser, workflow.config_root_path) if config_overrides else set()
    updates: dict[str, object] = {}
    for key, value in config_overrides.items():
        if isinstance(value, str) and value.lower() in JSON_CONSTANTS:
            value = updates[key] = JSON_CONSTANTS[value.lower()]
        if key in MODEL_ZOO_KEYS and key not in known_keys and not isinstance(value, str):
            native_key = MODEL_ZOO_KEYS[key]
            if native_key not in config_overrides:
                updates[native_key] = value
            elif "#" not in key:
                raise InputError(f"--{key} and --{native_key} are the same setting; pass only one")
        else:
            _check_key(key, known_keys)
    if updates:
        parser.update(updates)
        parser.parse(reset=True)
