"""Recipes: the top-level keys by which one bundle's configs differ from another's."""

from retina_vessels.bundling.recipes.base import FINE_TUNING_RECIPE, Config, make_component, make_transform

__all__ = ["FINE_TUNING_RECIPE", "Config", "make_component", "make_transform"]
