"""The papers' baseline networks. Each module that defines `NETWORK_DEF` becomes an overlay of the module's name."""

import pkgutil
from importlib import import_module

from custom_nets.networks.baselines.any_size import AnySize
from custom_nets.networks.baselines.r2unet import R2UNet

__all__ = ["AnySize", "R2UNet", "list_baselines"]


def list_baselines() -> dict[str, dict[str, object]]:
    """Return the `network_def` config of each baseline, by name."""
    modules = {info.name: import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)}
    return {name: module.NETWORK_DEF for name, module in modules.items() if hasattr(module, "NETWORK_DEF")}
