"""The shipped bundles for fundus photographs."""

from custom_nets.enums import Modality
from retina_vessels.bundling.catalogue.spec import BundleSpec
from retina_vessels.bundling.recipes.photographs import (
    ANATOMY_RECIPE,
    HIGH_RESOLUTION_RECIPE,
    MULTI_CAMERA_RECIPE,
    SINGLE_CAMERA_RECIPE,
)

CHASE_DB1 = "CHASE_DB1 (Fraz et al., IEEE Transactions on Biomedical Engineering, 2012; CC BY 4.0)"
HRF = "HRF (Budai et al., International Journal of Biomedical Imaging, 2013; CC BY 4.0)"
HRF_AV = "HRF-AV (Hemelings et al., Computerized Medical Imaging and Graphics, 2019; no licence, citation requested)"
IDRID = "IDRiD (Porwal et al., Data, 2018; CC BY 4.0)"
DRIVE = "DRIVE (Staal et al., IEEE Transactions on Medical Imaging, 2004; registration needed, not to be passed on)"

BUNDLES = (
    BundleSpec(
        name="vfgsnet_fundus",
        layout="fundus",
        modality=Modality.FUNDUS,
        recipe=MULTI_CAMERA_RECIPE,
        description="VFGS-Net for fundus photographs from any camera: the default for photographs.",
        data_source=f"{CHASE_DB1} and {HRF}",
        scores={"dice": 0.876, "cldice": 0.895},
        overrides={"evaluate": {"part": "val"}},  # the layout has no test part
    ),
    BundleSpec(
        name="vfgsnet_anatomy",
        layout="anatomy",
        modality=Modality.FUNDUS,
        recipe=ANATOMY_RECIPE,
        description="VFGS-Net for the arteries, veins, optic disc and fovea of fundus photographs.",
        data_source=f"{HRF}, {HRF_AV}, {IDRID} and {CHASE_DB1}",
        scores={"artery_vein_accuracy": 0.923, "disc_dice": 0.944},
    ),
    BundleSpec(
        name="vfgsnet_chasedb1",
        layout="chasedb1",
        modality=Modality.FUNDUS,
        recipe=SINGLE_CAMERA_RECIPE,
        description="VFGS-Net for CHASE_DB1.",
        data_source=CHASE_DB1,
        scores={"dice": 0.821, "cldice": 0.855},
    ),
    BundleSpec(
        name="vfgsnet_hrf",
        layout="hrf",
        modality=Modality.FUNDUS,
        recipe=HIGH_RESOLUTION_RECIPE,
        description="VFGS-Net for HRF.",
        data_source=HRF,
        scores={"dice": 0.821, "cldice": 0.817},
    ),
    BundleSpec(
        name="vfgsnet_drive",
        layout="drive",
        modality=Modality.FUNDUS,
        recipe=SINGLE_CAMERA_RECIPE,
        description="VFGS-Net for DRIVE, to train on your own download.",
        data_source=DRIVE,
    ),
    BundleSpec(
        name="vfgsnet_stare",
        layout="stare",
        modality=Modality.FUNDUS,
        recipe=SINGLE_CAMERA_RECIPE,
        description="VFGS-Net for STARE, to train on your own download.",
        data_source="STARE (Hoover et al., IEEE Transactions on Medical Imaging, 2000)",
    ),
)
