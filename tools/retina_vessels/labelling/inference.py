"""The server's /infer."""

from collections.abc import Sequence
from contextlib import suppress
from tempfile import NamedTemporaryFile

import numpy as np
import SimpleITK
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.utils.others.generic import device_list

from custom_nets.errors import InputError
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.io.discovery import VOLUME_SUFFIXES
from custom_nets.io.readers import read_image
from custom_nets.transforms.label_map import encode_class_numbers
from retina_vessels.labelling.model import Json, Model, describe_models, select_model
from retina_vessels.types import Structure


def _create_volume(class_numbers: np.ndarray, upload: str | None) -> SimpleITK.Image:
    """One slice with the ITK geometry of the client's image: the server's PNG, or the client's upload."""
    volume = SimpleITK.GetImageFromArray(class_numbers[None])
    if upload:
        with suppress(RuntimeError):  # ITK cannot read it, so no ITK client has a geometry for it
            image = SimpleITK.ReadImage(upload)
            volume.CopyInformation(image if image.GetDimension() == 3 else SimpleITK.JoinSeries(image))
    return volume


class Inference(InferTask):
    """Class numbers, as a PNG unless `result_extension` asks for a volume. `models` have the same labels."""

    def __init__(self, models: Sequence[Model]) -> None:
        labels = {name: number for number, name in enumerate(models[0].bundle.labels, 1)}
        description = f"Retinal vessels, by {describe_models(models)}"
        super().__init__(InferType.SEGMENTATION, labels, 2, description, {"device": device_list()})
        self.models = models

    def is_valid(self) -> bool:
        return True

    def get_path(self, validate: bool = True) -> str:
        return str(self.models[0].get_current_bundle().weights)

    def __call__(self, request: Json) -> tuple[str, Json]:
        suffix = request.get("result_extension") or ".png"
        if suffix not in (".png", ".seg.nrrd", *VOLUME_SUFFIXES):
            raise InputError(f"result_extension must be .png or one of {', '.join(VOLUME_SUFFIXES)}, not {suffix!r}")
        source = read_image(request["image"])
        field_detector = FieldDetector(source.pixels)
        model = select_model(self.models, field_detector)
        segmentation = model.segment(source, request, field_detector)
        class_numbers = encode_class_numbers(segmentation.classes.values() or [segmentation.masks[Structure.VESSEL]])
        upload = request["upload"]
        image = (
            SimpleITK.GetImageFromArray(class_numbers) if suffix == ".png" else _create_volume(class_numbers, upload)
        )
        with NamedTemporaryFile(suffix=suffix, delete=False) as file:  # the server deletes it once it is sent
            SimpleITK.WriteImage(image, file.name, useCompression=True)
        return file.name, {
            "label_names": self.labels,
            "bundle": model.bundle.name,
            **model.get_current_bundle().fingerprint,
        }
