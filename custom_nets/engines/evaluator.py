"""The engine for validation, evaluation and inference."""

from collections.abc import Sequence

from ignite.metrics import Average, Metric
from monai.engines import IterationEvents, SupervisedEvaluator

from custom_nets.engines.inference import predict_batch
from custom_nets.transforms.item import Item


def _create_mean_metric(score: str) -> Metric:
    return Average(lambda output: output["scores"][score])


class Evaluator(SupervisedEvaluator):
    """MONAI's supervised evaluator, on one image at a time, since each has its own size and field.

    Args:
        means: the scores from `Scored` in the postprocessing to average. The first is the key metric.
        settings: the arguments of `SupervisedEvaluator`. The loader must not batch.
    """

    def __init__(self, means: Sequence[str] = (), **settings: object) -> None:
        metrics = {f"val_{name}": _create_mean_metric(name) for name in means}
        super().__init__(decollate=False, key_val_metric=metrics or None, **settings)  # type: ignore[arg-type]
        self.postprocessing = settings.get("postprocessing")  # `Resume` compares it with a checkpoint's

    def _iteration(self, engine: SupervisedEvaluator, batchdata: Item) -> Item:
        with self.mode(self.network):
            logits = predict_batch(self.inferer, self.network, [batchdata["image"]], self.state.device)
        self.state.output = {"pred": logits[0]}
        self.state.batch = dict(batchdata)  # postprocessing mutates it, and the data set may cache it
        self.fire_event(IterationEvents.FORWARD_COMPLETED)
        self.fire_event(IterationEvents.MODEL_COMPLETED)
        return self.state.output
