"""Choosing the next image to label."""

from collections.abc import Sequence

import numpy as np
from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy

from custom_nets.errors import InputError
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.io.readers import read_image
from custom_nets.utils.hashing import hash_json
from retina_vessels.labelling.datastore import Datastore
from retina_vessels.labelling.model import Json, Model, select_model
from retina_vessels.types import Structure

MAX_NEW_SCORES = 10  # newly scored for each request, so that the first one on a large directory is answered soon


def compute_uncertainty(probability: np.ndarray) -> float:
    """The expected number of wrong pixels per vessel pixel: 0 if the network is certain of every pixel."""
    return float(np.minimum(probability, 1 - probability).sum() / max(probability.sum(), 1))


class Uncertainty(Strategy, ScoringMethod):
    """Keeps each unlabelled image's `uncertainty` in the datastore, until the weights change."""

    def __init__(self, models: Sequence[Model]) -> None:
        super().__init__("The unlabelled image whose vessels the network is least sure of")
        self.models = models

    def _score_image(self, name: str, datastore: Datastore, request: Json) -> float | None:
        try:
            image = read_image(str(datastore.get_source_path(name)))
            field_detector = FieldDetector(image.pixels)
            model = select_model(self.models, field_detector)
            return compute_uncertainty(model.segment(image, request, field_detector).probabilities[Structure.VESSEL])
        except InputError:  # a file that cannot be read cannot be labelled either
            return None

    def update_scores(self, request: Json, datastore: Datastore, max_count: int | None) -> dict[str, float]:
        """Score up to `max_count` more images, and return all scores that are up to date."""
        weights = hash_json([model.get_current_bundle().fingerprint for model in self.models])
        infos = {name: datastore.get_image_info(name) for name in datastore.get_unlabeled_images()}
        for name in [name for name, info in infos.items() if info.get("scored_by") != weights][:max_count]:
            infos[name] = {"uncertainty": self._score_image(name, datastore, request), "scored_by": weights}
            datastore.update_image_info(name, infos[name])
        current = {name: info["uncertainty"] for name, info in infos.items() if info.get("scored_by") == weights}
        return {name: score for name, score in current.items() if score is not None}

    def __call__(self, request: Json, datastore: Datastore) -> Json | None:
        """As a scoring method, score every image. As a strategy, an image that was skipped waits for all others."""
        if "strategy" not in request:
            return self.update_scores(request, datastore, None)
        scores = self.update_scores(request, datastore, int(request.get("candidates", MAX_NEW_SCORES)))

        def get_priority(name: str) -> tuple[float, float]:
            last_offer = datastore.get_image_info(name).get("strategy", {}).get(request["strategy"], {})
            return -last_offer.get("ts", 0), scores[name]

        return {"id": max(scores, key=get_priority)} if scores else None
