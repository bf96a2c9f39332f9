"""The server's /train."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp
from time import strftime, time

from monailabel.interfaces.tasks.train import TrainTask
from monailabel.utils.others.generic import device_list, name_to_device

from custom_nets.data.layouts import Sample
from custom_nets.data.splits import split_by_subject, write_split
from custom_nets.engines.resume import read_checkpoint
from custom_nets.errors import InputError
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.io.readers import read_image
from custom_nets.utils.atomic import write_atomically
from custom_nets.workflow import run_bundle
from retina_vessels.bundling.recipes import FINE_TUNING_RECIPE
from retina_vessels.cohort.subjects import parse_subject_id
from retina_vessels.labelling.datastore import Datastore
from retina_vessels.labelling.model import Json, Model, describe_models, select_model

OPTIONS = {
    "max_epochs": FINE_TUNING_RECIPE["epochs"],
    "steps_per_epoch": 50,
    "batch_size": FINE_TUNING_RECIPE["batch_size"],
    "learning_rate": FINE_TUNING_RECIPE["learning_rate"],
    "pretrained": True,
}
STATS_FILE = "train_stats.json"


def _list_labelled_samples(datastore: Datastore) -> list[Sample]:
    return [
        Sample(source, Path(datastore.get_label_uri(name, "final")), parse_subject_id(name), "train")
        for name in datastore.get_labeled_images()
        if (source := datastore.get_source_path(name))
    ]


def _select_training_set(models: Sequence[Model], samples: list[Sample]) -> tuple[Model, list[Sample]]:
    """The model for the modality that has the most labels, and the samples of that modality."""
    if len(models) == 1 or not samples:
        return models[0], samples
    sample_models = [select_model(models, FieldDetector(read_image(sample.image).pixels)) for sample in samples]
    ((model, _),) = Counter(sample_models).most_common(1)
    return model, [sample for sample, other in zip(samples, sample_models, strict=True) if other == model]


def _read_stats(model: Model) -> Json:
    """The progress of the model's latest run, which another process makes, under the keys that Slicer reads."""
    stats_path = model.trained_weights.with_name(STATS_FILE)
    if not stats_path.exists():
        return {}
    stats = json.loads(stats_path.read_bytes())
    if (checkpoint_path := stats_path.parent / stats["run"] / "checkpoint.pt").exists():
        checkpoint = read_checkpoint(checkpoint_path)
        stats |= {"epoch": checkpoint["epoch"], "best_metric": max(checkpoint["best"]["dice"], 0)}
    return stats


class Training(TrainTask):
    """Runs the bundle's train.json on all saved labels, each time from the bundle's weights and in a new directory."""

    def __init__(self, models: Sequence[Model]) -> None:
        super().__init__(f"Fine-tune on the saved labels: {describe_models(models)}")
        self.models = models

    def stats(self) -> Json:
        return max(map(_read_stats, self.models), key=lambda stats: stats.get("start_ts", 0))

    def config(self) -> Json:
        return {"device": device_list(), **OPTIONS}

    def __call__(self, request: Json, datastore: Datastore) -> dict[str, str]:
        # Cast, because MONAI would evaluate a string that starts with `$`.
        options = {name: type(default)(request.get(name, default)) for name, default in OPTIONS.items()}
        if (device := name_to_device(request.get("device"))).rstrip(":0123456789") not in ("cpu", "cuda"):
            raise InputError(f"the device must be one of {device_list()}")
        model, samples = _select_training_set(self.models, _list_labelled_samples(datastore))
        samples = split_by_subject(samples, test=False)
        bundle = model.bundle
        model.trained_weights.parent.mkdir(parents=True, exist_ok=True)
        run = Path(mkdtemp(prefix=strftime("%Y-%m-%d-%H%M%S-"), dir=model.trained_weights.parent))
        write_split(run / "split.csv", samples)
        settings: Json = {
            "epochs": options.pop("max_epochs"),
            "val_interval": FINE_TUNING_RECIPE["val_interval"],
            "freeze_norms": FINE_TUNING_RECIPE["freeze_norms"],
            "initial_weights": str(bundle.weights) if options.pop("pretrained") else "",
            # Clients number the classes from 1, whatever values the bundle's original labels had.
            "classes": {name: [number] for number, name in enumerate(bundle.labels, 1)} if bundle.labels[1:] else {},
        }
        stats = {"run": run.name, "start_ts": time(), "epoch": 0, "total_epochs": settings["epochs"]}
        write_atomically(run.with_name(STATS_FILE), json.dumps(stats))
        run_bundle(
            [bundle.config.with_name("train.json")],
            dataset_dir=str(run / "split.csv"),
            output_dir=str(run),
            device=device,
            soft_labels=False,
            **settings | options,
        )
        write_atomically(model.trained_weights, (run / "model.pt").read_bytes())
        write_atomically(run.with_name(STATS_FILE), json.dumps(stats | {"total_time": time() - stats["start_ts"]}))
        return {"weights": str(model.trained_weights)}
