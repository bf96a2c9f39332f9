"""Recipes for OCT angiograms."""

from retina_vessels.bundling.recipes.base import (
    BASE_RECIPE,
    Config,
    make_component,
    make_cosine_scheduler,
    make_optimizer,
    make_transform,
)

_COMMON_RECIPE: Config = BASE_RECIPE | {
    "learning_rate": 0.006,
    "in_channels": 1,
    "views": 1,
    "network_def": make_component(
        "networks.PGMamba",
        in_channels="@in_channels",
        out_channels="@out_channels",
        width=32,
        depths=[1, 1, 1],
        detail=24,
        drop_path=0.1,
    ),
    "preparation": [
        make_transform("CropToFieldd", channels="green", circular=False, scan_size=320),
        make_transform("ScaleToPercentiled"),
    ],
    "inferer": make_component(
        "engines.Predictor", tile=640, overlap=0.05, shrink=True, blend="gaussian", views="@views"
    ),
    "loss": make_component("losses.BceDiceLoss", vessel_weight=1.0),
}

LARGE_VESSEL_RECIPE: Config = _COMMON_RECIPE | {
    "epochs": 200,
    "val_interval": 25,
    "batch_size": 6,
    "crop_size": 320,
    # By layout, so that a bundle from `new` does not shift the user's labels. From `estimate_label_offset`.
    "label_offsets": {"rossa": [0.09, 0.02]},
    "training_preparation": [
        make_transform("CorrectLabelOffsetd", offset="$@label_offsets.get(@layout)"),
        make_transform("MatchLabeld"),
    ],
    "crops": make_transform("RandomCrops", size="@crop_size", degrees=15, zoom=[0.55, 2.2], warped=0.3, overhang=0.06),
    "augmentations": [
        make_transform("RandomBlur", sigma=1.2, probability=0.15, sharpen=0.3),
        make_transform("RandomGamma", power=[0.6, 1.6], probability=0.4),
        make_transform("RandomContrast", gain=[0.7, 1.15], uneven=0.25, probability=0.4),
        make_transform("RandomNoise", deviation=0.1, probability=0.25),
    ],
}

CAPILLARY_RECIPE: Config = _COMMON_RECIPE | {
    "epochs": 80,
    "val_interval": 20,
    "batch_size": 12,
    "crop_size": 192,
    "least_area": 0,
    "training_preparation": [make_transform("MatchLabeld")],
    # The synthetic scans are 3 mm wide. A zoom of one half gives the pixel size of a 6 mm scan.
    "crops": make_transform("RandomCrops", size="@crop_size", degrees=180, zoom=[0.42, 1.6], warped=0.6, overhang=0.08),
    "augmentations": [
        make_transform("RandomBlur", sigma=1.0, probability=0.15, sharpen=0.4),
        make_transform("RandomShadows", attenuation=0.85, probability=0.4),
        make_transform("RandomMotionLines", line_fraction=0.03, brightness=0.6, banding=0.15, probability=0.2),
        make_transform("RandomSpeckle", contrast=0.55, floor=0.12, probability=0.5),
        make_transform("RandomBlackLevel", level=0.35, probability=0.35),
        make_transform("RandomGamma", power=[0.6, 1.8], probability=0.5),
        make_transform("RandomContrast", gain=[0.75, 1.2], uneven=0.25, probability=0.4),
        make_transform("RandomNoise", deviation=0.08, probability=0.25),
    ],
}

PGMAMBA_PUBLISHED_RECIPE: Config = {
    "epochs": 400,
    "steps_per_epoch": 66,
    "val_interval": 1,
    "batch_size": 2,
    "crop_size": 512,
    "learning_rate": 0.0003,
    "clip_norm": None,
    "dice_share": 0.95,
    "patience": 40,
    "threshold": 0.5,
    "least_area": 0,
    "rim": 0,
    "upsampling": "bilinear",
    "soft_labels": True,
    "in_channels": 1,
    "views": 1,
    "network_def": make_component("networks.PGMamba", in_channels="@in_channels", out_channels="@out_channels"),
    "preparation": [
        make_transform("CropToFieldd", channels="green", circular=False),
        make_transform("EnhanceAngiogramd", power=1.5),
    ],
    "inferer": make_component("engines.Predictor", tile="@crop_size", overlap=0.5, views="@views"),
    "training_preparation": [make_transform("MatchLabeld")],
    "crops": make_transform("RandomCrops", size="@crop_size", warped=0.0),
    # Multiplied by the preprocessing's exponent of 1.5, this gives the published range of 1.2 to 1.6.
    "augmentations": [make_transform("RandomGamma", power=[0.8, 1.0667])],
    "loss": make_component("losses.DiceMseLoss"),
    "optimizer": make_optimizer("torch.optim.AdamW", weight_decay=0.01),
    "scheduler": make_cosine_scheduler(0, end_lr=1e-6),
}
