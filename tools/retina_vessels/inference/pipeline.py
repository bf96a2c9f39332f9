"""A bundle's inference.json as three stages: preprocess, predict and postprocess."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from monai.bundle import ConfigParser
from torch import Tensor, nn

from custom_nets.engines.inference import predict_batch
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.networks.inference import optimize_for_inference
from custom_nets.networks.weights import load_weights
from custom_nets.transforms.item import Item
from custom_nets.types import Anatomy, Landmarks, RetinalImage
from custom_nets.utils.workers import call_in_parent, is_worker_process
from retina_vessels.inference.batching import Batcher
from retina_vessels.inference.registry import Bundle, find_overlay
from retina_vessels.types import Segmentation, Structure

# A forward pass uses every core. A small one leaves them partly idle, so two may run at once.
MAX_SMALL_PASS_PIXELS = 512 * 512
_EXCLUSIVE_PASS = threading.Semaphore(1)
_SMALL_PASSES = threading.Semaphore(2)
_LOADING = threading.Lock()


@dataclass(frozen=True)
class PreprocessedImage:
    item: Item
    """The bundle's dictionary, which only its own transforms interpret."""

    @property
    def tensor(self) -> Tensor:
        """The network's (channels, height, width) input."""
        return self.item["image"]


def parse_config(bundle: Bundle, overlays: Sequence[str] = ()) -> ConfigParser:
    parser = ConfigParser()
    parser.read_config([bundle.config, *(find_overlay(bundle.config.parent, name) for name in overlays)])
    return parser


def load_network(bundle: Bundle, parser: ConfigParser) -> nn.Module:
    """The config's network with the bundle's weights, in evaluation mode."""
    return load_weights(parser.get_parsed_content("network_def"), bundle.weights).eval()


class Pipeline:
    """The stages of one bundle. They are thread-safe, and only `predict` uses the device.

    Args:
        optimize: rewrite the network for speed, after which it has no gradients.
    """

    def __init__(
        self, bundle: Bundle, device: torch.device, overlays: Sequence[str] = (), optimize: bool = True
    ) -> None:
        self.bundle = bundle
        self.device = device
        self.parser = parse_config(bundle, overlays)
        self.preprocessing = self.parser.get_parsed_content("preprocessing")
        self.inferer = self.parser.get_parsed_content("inferer")
        self.postprocessing = self.parser.get_parsed_content("postprocessing")
        self.anatomy = self.parser.get_parsed_content("anatomy") if "anatomy" in self.parser else None
        self._batcher = Batcher(self._predict_batch)
        self._predicts_in_parent = device.type != "cpu" and is_worker_process()  # one process owns the GPU
        if not self._predicts_in_parent:
            network = load_network(bundle, self.parser)
            self.network = optimize_for_inference(network, device) if optimize else network.to(device)

    def preprocess(self, image: RetinalImage, field_detector: FieldDetector | None = None) -> PreprocessedImage:
        return PreprocessedImage(self.preprocessing({"image": image, "field_detector": field_detector}))

    def _predict_batch(self, tensors: Sequence[Tensor]) -> Tensor:
        return predict_batch(self.inferer, self.network, tensors, self.device)

    def predict(self, tensor: Tensor) -> Tensor:
        """The logits of a `PreprocessedImage`'s tensor, on the CPU. A GPU takes concurrent calls as one batch."""
        if self._predicts_in_parent:
            return torch.from_numpy(call_in_parent(partial(_predict_array, self.bundle, self.device, tensor.numpy())))
        if self.device.type != "cpu":
            return self._batcher.predict(tensor)
        with _SMALL_PASSES if tensor[0].numel() < MAX_SMALL_PASS_PIXELS else _EXCLUSIVE_PASS:
            return self._predict_batch([tensor])[0]

    def postprocess(self, image: PreprocessedImage, logits: Tensor) -> Segmentation:
        item = self.postprocessing({**image.item, "pred": logits})
        masks = {name: mask for name, mask in item["classes"].items() if name in Structure}
        return Segmentation(
            masks=masks | {Structure.VESSEL: item["pred"][0].numpy()},
            fov_mask=item["image_fov_mask"],
            field_of_view=item["field_of_view"],
            probabilities={Structure.VESSEL: item["probability"][0].cpu().numpy()},
            landmarks=item["anatomy"].landmarks if "anatomy" in item else Landmarks(),
            bundle_name=self.bundle.name,
            classes=item["classes"],
        )

    def postprocess_anatomy(self, image: PreprocessedImage, logits: Tensor) -> Anatomy:
        """For an anatomy bundle: its scores and landmarks, without the cost of masks at the image's size."""
        assert self.anatomy is not None
        return self.anatomy({**image.item, "pred": logits})["anatomy"]

    def segment(self, image: RetinalImage, field_detector: FieldDetector | None = None) -> Segmentation:
        """All three stages on one image."""
        preprocessed = self.preprocess(image, field_detector)
        return self.postprocess(preprocessed, self.predict(preprocessed.tensor))


_create_pipeline = lru_cache(maxsize=8)(Pipeline)


def load_pipeline(bundle: Bundle, device: torch.device) -> Pipeline:
    """A cached pipeline, for programs that segment one array at a time."""
    with _LOADING:
        return _create_pipeline(bundle, device)


def _predict_array(bundle: Bundle, device: torch.device, image: np.ndarray) -> np.ndarray:
    """`Pipeline.predict` for a worker's request. Unlike a tensor, an array is pickled without copies."""
    return load_pipeline(bundle, device).predict(torch.from_numpy(image)).numpy()
