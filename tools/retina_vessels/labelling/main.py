"""The app, which MONAI Label finds by this file's name."""

# ruff: noqa: E402
import sys
from pathlib import Path

import pydicom.uid

# MONAI Label imports pydicom-seg, which looks for these constants where pydicom 2 also kept them.
sys.modules.setdefault("pydicom._storage_sopclass_uids", pydicom.uid)

from monailabel.config import settings
from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.first import First
from monailabel.tasks.activelearning.random import Random

from custom_nets.errors import InputError
from retina_vessels.inference.registry import find_bundle
from retina_vessels.labelling.datastore import Datastore
from retina_vessels.labelling.inference import Inference
from retina_vessels.labelling.model import Json, Model
from retina_vessels.labelling.training import Training
from retina_vessels.labelling.uncertainty import Uncertainty
from retina_vessels.types import DEFAULT_BUNDLES

BY_MODALITY_NAME = "vessels"


class RetinaVessels(MONAILabelApp):
    """Serves the bundles whose directories `conf["bundles"]` lists."""

    def __init__(self, app_dir: str, studies: str, conf: Json) -> None:
        self.models = [Model(find_bundle(directory), Path(studies)) for directory in conf["bundles"]]
        # Slicer preselects the first task, which must therefore suit any image.
        default_models = [model for model in self.models if model.bundle.name in DEFAULT_BUNDLES.values()]
        self.models_by_task = {BY_MODALITY_NAME: default_models} if len(default_models) > 1 else {}
        self.models_by_task |= {model.bundle.name: [model] for model in self.models}
        super().__init__(app_dir, studies, conf, "retina-vessels", "Vessels in retinal photographs and angiograms")

    def init_datastore(self) -> Datastore:
        return Datastore(self.studies, settings.MONAI_LABEL_DATASTORE_AUTO_RELOAD)

    def init_infers(self) -> dict[str, Inference]:
        return {name: Inference(models) for name, models in self.models_by_task.items()}

    def init_trainers(self) -> dict[str, Training]:
        return {name: Training(models) for name, models in self.models_by_task.items()}

    def init_strategies(self) -> Json:
        return {"uncertainty": Uncertainty(self.models), "random": Random(), "first": First()}

    def init_scoring_methods(self) -> dict[str, Uncertainty]:
        return {"uncertainty": Uncertainty(self.models)}

    def info(self) -> Json:
        """With the latest run first in `train_stats`, since Slicer reads only the first."""
        info = super().info()
        latest_first = sorted(info["train_stats"].items(), key=lambda item: -item[1].get("start_ts", 0))
        return info | {"train_stats": dict(latest_first)}

    def infer(self, request: Json, datastore: object = None) -> Json:
        """On the image's original file, not on the PNG that clients see."""
        image = request["image"]
        store = self.datastore()
        if not (source := store.get_source_path(image)) and not Path(image).is_file():
            raise InputError(f"there is no image {image!r}")
        upload = store.find_upload(image) if source else image
        result = super().infer(request | {"image": str(source or image), "upload": upload and str(upload)})
        if source and request.get("save_label"):
            tag = request.get("label_tag", "original")
            result["label"] = store.save_label(image, result["file"], tag, {"model": request["model"]})
        return result
