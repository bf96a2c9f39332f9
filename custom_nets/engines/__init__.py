"""Training and inference on MONAI's Ignite engines. Classes load on first use, as a predictor needs no Ignite."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
