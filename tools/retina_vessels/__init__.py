"""Find and measure the blood vessels in retinal photographs and OCT angiograms."""

import lazy_loader

# The names of __init__.pyi load on first use, so that `--help` does not load NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
