"""Fitting the grader to DeepDRiD's training split (Liu et al., 2022; CC BY-SA 4.0), and cross-validating it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from custom_nets.io.csv_files import read_csv
from retina_vessels.inference.quality.model import Grader

GRADES_FILE = "regular-fundus-training.csv"
FOLD_COUNT = 10
L2_PENALTY = 0.2
MIN_FEATURE_DEVIATION = 1e-2  # a channel that is nearly constant here may not be on another camera


class GradedImages(NamedTuple):
    paths: list[Path]
    patient_ids: np.ndarray
    is_good: np.ndarray


def list_graded_images(directory: Path) -> GradedImages:
    """List the split in `directory`, which is named regular-fundus-training."""
    rows = read_csv(directory / GRADES_FILE, "patient_id", "image_id", "Overall quality")
    return GradedImages(
        [directory / "Images" / row["patient_id"] / f"{row['image_id']}.jpg" for row in rows],
        np.array([row["patient_id"] for row in rows]),
        np.array([row["Overall quality"] == "1" for row in rows]),
    )


def fit_grader(features: np.ndarray, is_good: np.ndarray) -> Grader:
    means, deviations = features.mean(0), features.std(0).clip(MIN_FEATURE_DEVIATION)
    standardized = (features - means) / deviations

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, logits = parameters[1:], standardized @ parameters[1:] + parameters[0]
        errors = (expit(logits) - is_good) / len(logits)
        loss = -log_expit(np.where(is_good, logits, -logits)).mean() + L2_PENALTY * weights @ weights / 2
        return loss, np.r_[errors.sum(), errors @ standardized + L2_PENALTY * weights]

    parameters = minimize(compute_loss, np.zeros(features.shape[1] + 1), jac=True, method="L-BFGS-B").x
    weights = parameters[1:] / deviations
    return Grader(weights.tolist(), float(parameters[0] - weights @ means))


def cross_validate_grader(features: np.ndarray, is_good: np.ndarray, patient_ids: np.ndarray) -> np.ndarray:
    """Return each image's prediction by a grader that was fitted without that patient."""
    patient_indices = np.unique(patient_ids, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(patient_indices.max() + 1)[patient_indices] % FOLD_COUNT
    predictions = np.empty(len(features))
    for fold in range(FOLD_COUNT):
        is_held_out = folds == fold
        grader = fit_grader(features[~is_held_out], is_good[~is_held_out])
        predictions[is_held_out] = grader.predict(features[is_held_out])
    return predictions
