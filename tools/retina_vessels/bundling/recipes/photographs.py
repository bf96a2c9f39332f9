"""Recipes for fundus photographs."""

from retina_vessels.bundling.recipes.base import BASE_RECIPE, Config, make_component, make_optimizer, make_transform

PHOTOGRAPH_RECIPE: Config = BASE_RECIPE | {
    # Keep the last weights: two or three validation images select an early checkpoint that misses faint vessels.
    "val_interval": "@epochs",
    "batch_size": 16,
    "crop_size": 256,
    "diameter": 800,
    "rim": 8,
    "in_channels": 3,
    "views": 1,
    "network_def": make_component(
        "networks.VFGSNet",
        in_channels="@in_channels",
        out_channels="@out_channels",
        widths=[8, 24, 48, 64, 96],
        reach=10,
    ),
    "preparation": [
        make_transform("CropToFieldd", channels="rgb", circular=True, diameter="@diameter"),
        make_transform("SubtractBackgroundd", sigma="$@diameter / 30"),
    ],
    "inferer": make_component("engines.Predictor", views="@views"),
    "training_preparation": [make_transform("MatchLabeld", detail=2)],
    "crops": make_transform(
        "RandomCrops", size="@crop_size", degrees=180, zoom=[0.8, 1.25], warped=0.9, overhang=0.15, bend=2.5
    ),
    "augmentations": [
        make_transform("RandomColour", gain=1.5, grey=0.05),
        make_transform("RandomContrast", gain=[0.75, 1.33], uneven=0.2),
        make_transform("RandomNoise", deviation=0.25, probability=0.3),
    ],
    "loss": make_component("losses.BceDiceLoss", vessel_weight=1.0),
}

SINGLE_CAMERA_RECIPE: Config = PHOTOGRAPH_RECIPE | {
    "views": 2,
    "upsampling": "bicubic",
    # A data set's labels often have a sub-pixel offset from its vessels, which only upright crops preserve.
    "crops": PHOTOGRAPH_RECIPE["crops"] | {"flip_y": False, "degrees": 20},
}

HIGH_RESOLUTION_RECIPE: Config = PHOTOGRAPH_RECIPE | {
    "diameter": 2048,
    "threshold": 0.3,
    # HRF's labels are offset by a quarter of a pixel up and to the left, so its crops are not flipped on either axis.
    "crops": PHOTOGRAPH_RECIPE["crops"] | {"flip_x": False, "flip_y": False, "degrees": 20, "zoom": [0.75, 1.15]},
}

MULTI_CAMERA_RECIPE: Config = PHOTOGRAPH_RECIPE | {
    "diameter": 1024,
    "threshold": 0.55,
    "max_gap": 50,
    "gap_threshold": 0.15,
    "least_area": 250,
    "inferer": make_component("engines.CanonicalPredictor", views="@views"),
    "crops": PHOTOGRAPH_RECIPE["crops"] | {"zoom": [0.7, 1.65]},
    "augmentations": [
        # Reducing the contrast first makes vessels faint relative to the lesions and the noise, as with a cataract.
        make_transform("RandomContrast", gain=[0.2, 0.8], uneven=0.7, probability=0.35),
        make_transform("RandomLesions", probability=0.3),
        make_transform("RandomColour", gain=2.5, grey=0.15),
        make_transform("RandomNoise", deviation=0.5, probability=0.25),
        make_transform("RandomBlur", sigma=3.0, probability=0.45, sharpen=0.2),
        make_transform("RandomContrast", gain=[0.6, 1.8], uneven=0.4),
        make_transform("RandomNoise", deviation=0.4, probability=0.35),
    ],
    "loss": make_component("losses.BceDiceLoss", vessel_weight=2.0),
}

ANATOMY_RECIPE: Config = PHOTOGRAPH_RECIPE | {
    "diameter": 512,
    "crop_size": 416,
    "batch_size": 8,
    "rim": 5,
    # HRF-AV marks crossings and vessels of unknown class in green. MONAI Label's clients number the classes.
    "classes": {"artery": [1, "red", "lime"], "vein": [2, "blue", "lime"], "disc": [3]},
    "landmarks": {"disc": [0.04, 0.11], "fovea": [0.025, 0.025]},
    "out_channels": 4,
    "group_weights": {"hrf": 5, "chasedb1": 1, "idrid": 3.2, "idrid_masks": 1},
    # Fine-tuning then preserves the outputs that the new images have no labels for.
    "teacher_weights": "@initial_weights",
    "network_def": PHOTOGRAPH_RECIPE["network_def"] | {"reach": 14},
    "preparation": [
        make_transform("CropToFieldd", channels="rgb", circular=True, diameter="@diameter"),
        # A wide blur keeps the colour of the disc and the macula.
        make_transform("SubtractBackgroundd", sigma="$@diameter / 12"),
    ],
    "inferer": make_component("engines.CanonicalPredictor", views="@views"),
    # At 0.5, the disc is larger than its labels on both HRF and IDRiD.
    "anatomy": make_transform("ExtractAnatomyd", fovea_threshold=0.2, disc_threshold=0.9),
    "training_preparation": [make_transform("MatchLabeld")],
    "crops": make_transform(
        "RandomApertureCrops", size="@crop_size", degrees=180, zoom=[0.8, 1.6], warped=0.85, overhang=0.22, bend=2.0
    ),
    "augmentations": [
        make_transform("RandomFringe", probability=0.2),
        make_transform("RandomContrast", gain=[0.35, 0.9], uneven=0.6, probability=0.2),
        make_transform("RandomLesions", probability=0.1),
        make_transform("RandomColour", gain=2.0, grey=0.06),
        make_transform("RandomBlur", sigma=1.5, probability=0.35, sharpen=0.3),
        make_transform("RandomContrast", gain=[0.6, 1.6], uneven=0.35),
        make_transform("RandomNoise", deviation=0.25, probability=0.35),
    ],
    "loss": make_component("losses.ArteryVeinLoss", vessel_weight=1.0, class_weight=1.0),
}

VFGSNET_PUBLISHED_RECIPE: Config = {
    "epochs": 300,
    "steps_per_epoch": 10,
    "val_interval": 1,
    "batch_size": 2,
    "crop_size": 512,
    "learning_rate": 0.0001,
    "clip_norm": None,
    "threshold": 0.5,
    "max_gap": 0,
    "least_area": 0,
    "rim": 0,
    "upsampling": "bilinear",
    "views": 1,
    "network_def": PHOTOGRAPH_RECIPE["network_def"] | {"reach": None},
    "in_channels": 1,
    "preparation": [make_transform("CropToFieldd", channels="green", circular=True, frame_size=[512, 512])],
    "training_preparation": [make_transform("MatchLabeld", nearest=True), make_transform("AddClahed")],
    "crops": make_transform("RandomCrops", size="@crop_size", degrees=7, overhang=0.0),
    "augmentations": [
        make_transform("RandomChannel", probability=0.1),
        make_transform("RandomGamma", power=[0.7, 1.5]),
    ],
    "loss": PHOTOGRAPH_RECIPE["loss"],
    "optimizer": make_optimizer("torch.optim.Adam"),
    "scheduler": make_component(
        "torch.optim.lr_scheduler.StepLR", optimizer="@optimizer", step_size="$10 * @steps_per_epoch", gamma=0.5
    ),
}
