"""The shipped bundles for OCT angiograms."""

from custom_nets.enums import Modality
from retina_vessels.bundling.catalogue.spec import BundleSpec
from retina_vessels.bundling.recipes.angiograms import CAPILLARY_RECIPE, LARGE_VESSEL_RECIPE, PGMAMBA_PUBLISHED_RECIPE

SYNTHETIC = "Synthetic angiograms (Kreitner et al., IEEE Transactions on Medical Imaging, 2024; MIT licence)"
ROSSA = "ROSSA (Ning et al., arXiv 2309.09483; MIT licence)"

BUNDLES = (
    BundleSpec(
        name="pgmamba_rossa",
        layout="rossa",
        modality=Modality.OCTA,
        recipe=LARGE_VESSEL_RECIPE,
        description=(
            "A narrow PG-Mamba with added convolutions, for the larger vessels of en-face OCT angiograms: their "
            "default."
        ),
        data_source=ROSSA,
        scores={"dice": 0.912, "cldice": 0.926},
    ),
    BundleSpec(
        name="pgmamba_capillaries",
        layout="octa_synthetic",
        modality=Modality.OCTA,
        recipe=CAPILLARY_RECIPE,
        description="A narrow PG-Mamba for vessels of every calibre in en-face OCT angiograms, capillaries included.",
        data_source=f"{SYNTHETIC} and {ROSSA}",
        scores={"dice": 0.821, "cldice": 0.83},
    ),
    BundleSpec(
        name="pgmamba_woives",
        layout="woives",
        modality=Modality.OCTA,
        recipe=PGMAMBA_PUBLISHED_RECIPE,
        description=(
            "PG-Mamba as published, for ultra-widefield OCT angiograms, to train on your own download of WOIVES."
        ),
        data_source="WOIVES (arXiv 2609.12574; DOI 10.5281/zenodo.21904672; CC BY 4.0)",
    ),
)
