"""How a measurement is declared, and the columns that a declaration gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

from retina_vessels.measurement.regions import FIELD, Region
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import UNITLESS, Unit
from retina_vessels.types import Structure

type Value = float | int | str | None

VESSEL_CLASSES = (Structure.ARTERY, Structure.VEIN)
MIN_GRADABLE_FOR_MEANS = 0.5
MIN_GRADABLE_FOR_TOTALS = 0.95  # a total lacks whatever lies in the ungradable area


@dataclass(frozen=True)
class Variants:
    """More columns of a feature: one for each combination. What is left empty is the feature's own."""

    layers: tuple[Structure, ...] = ()
    regions: tuple[Region, ...] = ()
    units: tuple[Unit, ...] = (UNITLESS,)


@dataclass(frozen=True, eq=False)
class Feature:
    """One quantity. Its columns are named `{name}_{layer}_{region}_{unit}`, without its own layer and region."""

    name: str
    title: str
    definition: str
    """One sentence, for the manual and the report."""
    compute: Callable[[Scope], Value]
    """Returns the value in grid pixels. Raises `UndefinedValueError` with the reason if there is none."""
    units: tuple[Unit, ...] = (UNITLESS,)
    """One column for each, on `layer` within `region`. Empty if the feature has only `variants`."""
    variants: tuple[Variants, ...] = ()
    layer: Structure = Structure.VESSEL
    region: Region = FIELD
    requires: tuple[Structure, ...] = ()
    """Structures that `compute` reads besides the layer. Without one of them the value is empty, with no note."""
    is_measurement: bool = True
    """False for bookkeeping: the field's area, the pixel size, positions and labels."""
    min_gradable_fraction: float = MIN_GRADABLE_FOR_MEANS
    """With less of the region's part in view gradable, a measurement is empty."""

    def list_variants(self) -> list[Variants]:
        """Return the feature's own columns, if it has any, and then its variants."""
        return [variants for variants in (Variants(units=self.units), *self.variants) if variants.units]


@dataclass(frozen=True)
class Column:
    """One column of results.csv."""

    name: str
    title: str
    definition: str
    unit: str
    """The unit's symbol, or an empty string."""
    is_measurement: bool
    requires: frozenset[Structure]
    """Every structure that the value needs, the layer included."""
    layer: Structure
    region: Region = field(repr=False)
    conversion: Unit = field(repr=False)
    feature: Feature = field(repr=False)


def _create_column(feature: Feature, layer: Structure, region: Region, unit: Unit) -> Column:
    name_parts = [feature.name]
    title_parts = [f"{feature.title} ({unit.symbol})" if unit.symbol else feature.title]
    if layer is not feature.layer:
        name_parts.append(layer.value)
        title_parts.append(layer.value)
    if region is not feature.region:
        name_parts.append(region.name)
        title_parts.append(region.title)
    if unit.suffix:
        name_parts.append(unit.suffix)
    return Column(
        name="_".join(name_parts),
        title=", ".join(title_parts),
        definition=feature.definition,
        unit=unit.symbol,
        is_measurement=feature.is_measurement,
        requires=frozenset((layer, *feature.requires, *region.requires)),
        layer=layer,
        region=region,
        conversion=unit,
        feature=feature,
    )


def list_columns(feature: Feature) -> list[Column]:
    """Return the columns of `feature`: its own, then those of its variants."""
    columns = []
    for variants in feature.list_variants():
        layers = variants.layers or (feature.layer,)
        regions = variants.regions or (feature.region,)
        for unit, region, layer in product(variants.units, regions, layers):
            columns.append(_create_column(feature, layer, region, unit))
    return columns
