"""Builders of MONAI config items, and the recipe keys that all modalities have in common."""

from typing import Any

type Config = dict[str, Any]
"""A JSON object in MONAI's config syntax."""


def make_component(target: str, **arguments: object) -> Config:
    """Return a config item. A `target` in this project is given without its `custom_nets.` prefix."""
    return {"_target_": target if target.startswith(("torch.", "monai.")) else f"custom_nets.{target}", **arguments}


def make_transform(name: str, **arguments: object) -> Config:
    """Return the config item of a class in `custom_nets.transforms`."""
    return make_component(f"transforms.{name}", **arguments)


def make_optimizer(target: str, **arguments: object) -> Config:
    return make_component(target, params="$@network.named_parameters()", lr="@learning_rate", fused=True, **arguments)


def make_cosine_scheduler(warmup_steps: int | str, end_lr: float = 0.0) -> Config:
    return make_component(
        "monai.optimizers.WarmupCosineSchedule",
        optimizer="@optimizer",
        warmup_steps=warmup_steps,
        t_total="$@epochs * @steps_per_epoch",
        end_lr=end_lr,
        warmup_multiplier=0.05,
    )


BASE_RECIPE: Config = {
    "epochs": 100,
    "steps_per_epoch": 50,
    "val_interval": 10,
    "learning_rate": 0.003,
    "clip_norm": 1.0,
    "dice_share": None,
    "patience": None,
    "threshold": 0.5,
    "least_area": 15,
    "rim": 0,
    "upsampling": "bilinear",
    "soft_labels": False,
    "optimizer": make_optimizer("engines.Muon", weight_decay=0.05, betas=[0.9, 0.99]),
    "scheduler": make_cosine_scheduler("$@epochs * @steps_per_epoch // 30"),
}

# Overrides the recipe of the initial weights. The budget is sized for a CPU.
FINE_TUNING_RECIPE: Config = {
    "epochs": 20,
    "val_interval": 4,
    "batch_size": 4,
    "learning_rate": 0.001,
    "freeze_norms": "$bool(@initial_weights)",
}
