"""Every measurement column, and `measure_retina`. Imports only NumPy, so that a finished cohort resumes at once."""

from __future__ import annotations

import importlib
import math
import pkgutil
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from retina_vessels.measurement import features
from retina_vessels.measurement.column_order import sort_columns
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.feature import Column, Feature, Value, list_columns
from retina_vessels.measurement.regions import Region
from retina_vessels.measurement.scope import Scope, build_scope
from retina_vessels.measurement.units import Unit
from retina_vessels.types import Structure

if TYPE_CHECKING:
    from collections.abc import Sequence

    from retina_vessels.measurement.retina import Retina

MEASUREMENT_VERSION = 2
"""Incremented whenever a column's value changes for the same mask."""


@dataclass(frozen=True)
class Measurements:
    values: dict[str, Value]
    """Every column's value by name, in column order. An empty one is None."""
    notes: tuple[str, ...]
    """Why values are empty. The absence of a layer or of a scale has no note."""


def _discover_features() -> tuple[Feature, ...]:
    names = [module.name for module in pkgutil.iter_modules(features.__path__, f"{features.__name__}.")]
    return tuple(feature for name in names for feature in importlib.import_module(name).FEATURES)


FEATURES = _discover_features()
COLUMNS = sort_columns([column for feature in FEATURES for column in list_columns(feature)])


def _convert_value(value: Value, unit: Unit, retina: Retina) -> Value:
    """Convert `value` from grid pixels to `unit`, as a built-in type."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str):
        return value
    if not math.isfinite(value):
        return None
    pixel_size = retina.get_pixel_size(unit.ruler)
    return None if pixel_size is None else value * pixel_size**unit.exponent


def measure_retina(retina: Retina, columns: Sequence[Column] = COLUMNS) -> Measurements:
    """Compute `columns` for `retina`."""
    notes = list(retina.notes)

    @cache
    def get_scope(layer: Structure, region: Region) -> Scope:
        return build_scope(retina, layer, region)

    @cache
    def compute_feature(feature: Feature, layer: Structure, region: Region) -> Value:
        try:
            scope = get_scope(layer, region)
            if feature.is_measurement:
                scope.check_gradable(feature.min_gradable_fraction)
            return feature.compute(scope)
        except UndefinedValueError as error:
            notes.append(str(error))
            return None

    structures = retina.structures
    values: dict[str, Value] = {}
    for column in columns:
        value = compute_feature(column.feature, column.layer, column.region) if column.requires <= structures else None
        values[column.name] = _convert_value(value, column.conversion, retina)
    return Measurements(values, tuple(dict.fromkeys(note for note in notes if note)))
