"""Scoring a prediction as a postprocessing step."""

from statistics import fmean

from monai.transforms import Transform

from custom_nets.metrics.overlap import compute_overlap_scores, compute_probability_scores
from custom_nets.metrics.scoring import EvaluationPair, score_pair
from custom_nets.transforms.item import Item


class Scored(Transform):
    """Add the `scores` of `pred` and `probability` against `label`, with a Dice for each of `classes`.

    Args:
        every_score: if false, compute only the fast scores that validation needs, over the whole image. With
            several classes, `dice` is then the mean of theirs.
        region: `image` or `field`.
        size: score on a square grid of this side instead of at the image's size.
    """

    def __init__(self, every_score: bool = False, region: str = "image", size: int | None = None) -> None:
        self.every_score = every_score
        self.region = region
        self.size = size

    def __call__(self, data: Item) -> Item:
        mask, probability = (data[key][0].cpu().numpy() for key in ("pred", "probability"))
        class_labels = data["label"].numpy()
        label = class_labels.max(0)
        class_scores = {}
        for (name, class_mask), class_label in zip(data["classes"].items(), class_labels, strict=False):
            pair = EvaluationPair(class_mask, class_mask, class_label, None).resize(self.size)
            class_scores[f"dice_{name}"] = compute_overlap_scores(pair.mask, pair.label)["dice"]
        if self.every_score:
            pair = EvaluationPair(mask, probability, label, data["image_fov_mask"]).resize(self.size)
            return {**data, "scores": score_pair(pair, self.region) | class_scores, "pair": pair}
        scores = compute_overlap_scores(mask, label > 0.5) | compute_probability_scores(probability, label)
        if class_scores:
            scores["dice"] = fmean(class_scores.values())
        return {**data, "scores": scores}
