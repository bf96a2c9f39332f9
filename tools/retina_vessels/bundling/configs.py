"""The configs that every bundle has, with its recipe inserted."""

from retina_vessels.bundling.recipes import Config, make_component, make_transform

# The recipe keys that determine the mask. inference.json and train.json both contain them.
PIPELINE_KEYS = (
    "in_channels",
    "diameter",
    "crop_size",
    "views",
    "threshold",
    "max_gap",
    "gap_threshold",
    "least_area",
    "rim",
    "upsampling",
    "network_def",
    "preparation",
    "inferer",
    "classes",
    "out_channels",
    "anatomy",
)
# The recipe keys for partial labels and self-training, with the values that turn them off.
OPTIONAL_RECIPE_KEYS: Config = {
    "landmarks": None,
    "group_weights": None,
    "teacher_weights": None,
    "teacher_confidence": 0.85,
}


def _make_common_keys(name: str, output_dir: str) -> Config:
    return {
        "imports": ["$import custom_nets.bundle as bundle"],
        "bundle_name": name,
        "bundle_root": ".",
        "dataset_dir": "",
        "output_dir": output_dir,
        "weights": None,
        "classes": None,
        "out_channels": 1,
        "device": "$bundle.choose_device()",
    }


def _make_compose(*steps: Config | str) -> Config:
    """A step is a transform's config, or a reference to a transform or a list of transforms."""
    target = "monai.transforms.Compose"
    transforms = [make_component(target, transforms=step) if isinstance(step, str) else step for step in steps]
    return make_component(target, transforms=transforms)


def _make_unbatched_loader(dataset: str) -> Config:
    return make_component("torch.utils.data.DataLoader", dataset=dataset, batch_size=None)


def _make_tensorboard_handler(**arguments: object) -> Config:
    return make_component("monai.handlers.TensorBoardStatsHandler", log_dir="@output_dir", **arguments)


_TRAINED_NETWORK = "$bundle.trained_network(@network_def, @weights, @bundle_root, @bundle_name, @device)"
_READ_IMAGE = make_transform("ReadImaged")
_LABEL_ENCODING = {"soft": "@soft_labels", "classes": "@classes"}
_RESTORE = make_transform(
    "RestoreToInputd", **{key: f"@{key}" for key in ("threshold", "least_area", "rim", "classes", "upsampling")}
)
# Changing this list makes `Resume` refuse existing checkpoints. It compares all other components by itself.
_RESUME_KEYS = ("diameter", "steps_per_epoch", "batch_size", "learning_rate", "crops", "augmentations")


def _make_postprocessing(recipe: Config, *final_steps: Config) -> Config:
    if "anatomy" in recipe:
        restore = make_transform("RestoreAnatomyd", restore=_RESTORE | {"classes": ["artery", "vein"]})
        return _make_compose("@anatomy", restore, *final_steps)
    if "max_gap" in recipe:
        bridge = make_transform("BridgeGapsd", **{key: f"@{key}" for key in ("threshold", "max_gap", "gap_threshold")})
        return _make_compose(bridge, _RESTORE, *final_steps)
    return _make_compose(_RESTORE, *final_steps)


def _make_scoring(recipe: Config, **arguments: object) -> Config:
    return _make_postprocessing(
        recipe, make_transform("ScoreAnatomyd" if "anatomy" in recipe else "Scored", **arguments)
    )


def make_train_config(name: str, layout: str, recipe: Config) -> Config:
    """Return configs/train.json."""
    return {
        **_make_common_keys(name, f"runs/{name}"),
        "imports": ["$import operator", "$import custom_nets.bundle as bundle"],
        "layout": layout,
        "fold": 0,
        "folds": None,
        "seed": 0,
        "initial_weights": None,
        "freeze_norms": False,
        "deterministic": False,
        "mixed_precision": True,
        "fuse": None,
        **OPTIONAL_RECIPE_KEYS,
        **recipe,
        "outputs": "$bundle.list_outputs(@classes, @landmarks)",
        "teacher": make_component(
            "engines.Teacher",
            network="$bundle.load_teacher(@network_def, @teacher_weights, @device)",
            confidence="@teacher_confidence",
            views=4,
            min_area="@least_area",
        ),
        "samples": "$bundle.checked_samples(@layout, @dataset_dir, @output_dir, @fold, @folds, @classes)",
        "network": "$bundle.network_to_train(@network_def, @initial_weights, @device)",
        "train": {
            "preprocessing": _make_compose(
                _READ_IMAGE,
                make_transform("ReadOptionalLabeld", **_LABEL_ENCODING),
                "@preparation",
                "@training_preparation",
                make_transform("MergePartialLabelsd", outputs="@outputs", landmarks="@landmarks"),
            ),
            "dataset": make_component(
                "monai.data.Dataset",
                data="$bundle.items(@samples, 'train', @outputs, @teacher_weights)",
                transform="@train#preprocessing",
            ),
            "dataloader": make_component(
                "engines.DeviceBatches",
                dataset="@train#dataset",
                crops="@crops",
                augmentations="@augmentations",
                batch_size="@batch_size",
                steps="@steps_per_epoch",
                device="@device",
                teacher="@teacher",
                group_weights="@group_weights",
            ),
            "inferer": make_component("monai.inferers.SimpleInferer"),
            "handlers": [
                make_component(
                    "monai.handlers.LrScheduleHandler", lr_scheduler="@scheduler", print_lr=False, epoch_level=False
                ),
                make_component("engines.Progress", description="Training", unit="step"),
                _make_tensorboard_handler(
                    iteration_log=25, tag_name="train_loss", output_transform="$operator.itemgetter('loss')"
                ),
                make_component(
                    "engines.KeepBest",
                    validator="@validate#evaluator",
                    path="$str(@output_dir) + '/model.pt'",
                    interval="@val_interval",
                    dice_share="@dice_share",
                    patience="@patience",
                ),
                make_component(
                    "engines.Resume",
                    path="$str(@output_dir) + '/checkpoint.pt'",
                    network="@network",
                    optimizer="@optimizer",
                    scheduler="@scheduler",
                    keep_best="@train#handlers#3",  # `check_properties` needs each handler written out in the list
                    settings={
                        "images": "$bundle.names(@train#dataset#data)",
                        "seed": "@seed",
                        "classes": "@classes",
                        "freeze_norms": "@freeze_norms",
                        **{key: f"@{key}" for key in _RESUME_KEYS if key in recipe},
                    },
                ),
            ],
            "trainer": make_component(
                "engines.Trainer",
                device="@device",
                max_epochs="@epochs",
                train_data_loader="@train#dataloader",
                network="@network",
                optimizer="@optimizer",
                loss_function="@loss",
                inferer="@train#inferer",
                train_handlers="@train#handlers",
                **{key: f"@{key}" for key in ("seed", "mixed_precision", "fuse", "clip_norm", "freeze_norms")},
            ),
        },
        "validate": {
            "preprocessing": _make_compose(
                _READ_IMAGE, make_transform("ReadLabeld", **_LABEL_ENCODING), "@preparation"
            ),
            "postprocessing": _make_scoring(recipe),
            "dataset": make_component(
                "monai.data.CacheDataset",
                data="$bundle.items(@samples, 'val')",
                transform="@validate#preprocessing",
                copy_cache=False,
                progress=False,
            ),
            "dataloader": _make_unbatched_loader("@validate#dataset"),
            "inferer": "@inferer",
            "handlers": [_make_tensorboard_handler(iteration_log=False)],
            "evaluator": make_component(
                "engines.Evaluator",
                device="@device",
                val_data_loader="@validate#dataloader",
                network="@network",
                inferer="@validate#inferer",
                postprocessing="@validate#postprocessing",
                means=["dice", "brier"],
                val_handlers="@validate#handlers",
            ),
        },
        "initialize": ["$bundle.start_training(@seed, @deterministic)"],
        "run": ["$@train#trainer.run()"],
        "finalize": [],
        "training": "%run",
    }


def extract_recipe(train_config: Config) -> Config:
    """Return the recipe of a train.json: the keys that `make_train_config` does not add."""
    common_keys = make_train_config("", "", {}).keys() - OPTIONAL_RECIPE_KEYS.keys()
    return {key: value for key, value in train_config.items() if key not in common_keys}


def make_multi_gpu_config() -> Config:
    """Return configs/multi_gpu_train.json, an overlay on train.json for torchrun."""
    return {
        "+imports": ["$import custom_nets.processes as processes"],
        "train#handlers#2#_disabled_": "$processes.rank() > 0",
        "validate#handlers#0#_disabled_": "$processes.rank() > 0",
        "+initialize": ["$processes.join(@device)"],
        "finalize": ["$processes.leave()"],
    }


def make_evaluate_config(name: str, recipe: Config) -> Config:
    """Return configs/evaluate.json, an overlay on train.json."""
    return {
        "output_dir": f"runs/{name}/evaluation",
        "part": "test",
        "region": "image",
        "size": None,
        "validate#postprocessing": _make_scoring(recipe, every_score=True, region="@region", size="@size"),
        "network": _TRAINED_NETWORK,
        "validate#dataset": make_component(
            "monai.data.Dataset",
            data="$bundle.items(@samples, @part)",
            transform="@validate#preprocessing",
        ),
        "validate#handlers": [
            make_component("engines.Progress", description="Evaluating", unit="image"),
            make_component("engines.SaveMasks", output_dir="$str(@output_dir) + '/masks'"),
            make_component(
                "engines.SaveScores",
                output_dir="@output_dir",
                protocol={key: f"@{key}" for key in ("part", "region", "size", "soft_labels", "threshold")},
            ),
        ],
        "run": ["$@network", "$@validate#evaluator.run()"],
    }


def make_inference_config(name: str, recipe: Config) -> Config:
    """Return configs/inference.json. Stored results contain its hash, so any change makes `segment` recompute them."""
    return {
        **_make_common_keys(name, f"runs/{name}/masks"),
        **{key: recipe[key] for key in PIPELINE_KEYS if key in recipe},
        "network": _TRAINED_NETWORK,
        "preprocessing": _make_compose(_READ_IMAGE, "@preparation"),
        "postprocessing": _make_postprocessing(recipe),
        # MONAI Label's stock app prefers this key.
        "post_transforms": _make_postprocessing(recipe, make_transform("AsLabelMapd")),
        "dataset": make_component(
            "monai.data.Dataset",
            data="$bundle.images_to_segment(@dataset_dir, @output_dir)",
            transform="@preprocessing",
        ),
        "dataloader": _make_unbatched_loader("@dataset"),
        "handlers": [
            make_component("engines.Progress", description="Segmenting", unit="image"),
            make_component("engines.SaveMasks", output_dir="@output_dir"),
        ],
        "evaluator": make_component(
            "engines.Evaluator",
            device="@device",
            val_data_loader="@dataloader",
            network="@network",
            inferer="@inferer",
            postprocessing="@postprocessing",
            val_handlers="@handlers",
        ),
        "initialize": [],
        "run": ["$@network", "$@evaluator.run()"],
        "finalize": [],
        "inference": "%run",
    }
