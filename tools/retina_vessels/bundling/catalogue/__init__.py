"""The shipped bundles. To add one, add it to `BUNDLES` in its modality's module, and write `templates/<name>.md`."""

from retina_vessels.bundling.catalogue import angiograms, photographs
from retina_vessels.bundling.catalogue.spec import BundleSpec

CATALOGUE = (*photographs.BUNDLES, *angiograms.BUNDLES)

__all__ = ["CATALOGUE", "BundleSpec"]
