"""Train the quality network, fit the grader, and print the cross-validated figures."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from monai.metrics import compute_roc_auc

from custom_nets.networks.weights import save_weights
from custom_nets.utils.atomic import write_atomically
from retina_vessels.bundling.quality_model.grading import cross_validate_grader, fit_grader, list_graded_images
from retina_vessels.bundling.quality_model.sources import PHOTOGRAPH_LAYOUTS, read_source_images, read_thumbnails
from retina_vessels.bundling.quality_model.training import train_network
from retina_vessels.inference.quality import model

GRADER_TERMS = {
    "license": "CC-BY-SA-4.0, https://creativecommons.org/licenses/by-sa/4.0/",
    "fitted_to": "The training split of DeepDRiD: Liu et al., Patterns 2022, https://github.com/deepdrdoc/DeepDRiD",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, help="a directory that contains CHASE_DB1, HRF and IDRiD")
    parser.add_argument("rossa", type=Path)
    parser.add_argument("synthetic", type=Path, help="the synthetic angiograms of Kreitner et al.")
    parser.add_argument("deepdrid", type=Path, help="DeepDRiD's directory regular-fundus-training")
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"), help="the directory for thumbnails")
    parser.add_argument("--keep_network", action="store_true", help="fit only the grader")
    return parser.parse_args()


def write_network(arguments: argparse.Namespace) -> None:
    directories = dict.fromkeys(PHOTOGRAPH_LAYOUTS, arguments.photographs)
    directories |= {"rossa": arguments.rossa, "octa_synthetic": arguments.synthetic}
    sources = {
        layout: read_source_images(layout, directory, "train", arguments.cache)
        for layout, directory in directories.items()
    }
    save_weights(train_network(sources), model.NETWORK_PATH, half=True)


def write_grader(arguments: argparse.Namespace) -> None:
    paths, patient_ids, is_good = list_graded_images(arguments.deepdrid)
    thumbnails = read_thumbnails(paths, True, arguments.cache / "deepdrid.npz")
    network = model.load_network()
    outputs = [model.run_network(network, thumbnail) for thumbnail in thumbnails]
    features = np.array(list(map(model.compute_grader_features, thumbnails, outputs)))
    write_atomically(model.GRADER_PATH, json.dumps(GRADER_TERMS | asdict(fit_grader(features, is_good))) + "\n")

    scores = np.array(list(map(model.compute_score, outputs, cross_validate_grader(features, is_good, patient_ids))))
    print(f"AUC, cross-validated by patient: {compute_roc_auc(torch.tensor(scores), torch.tensor(is_good)):.3f}")
    for threshold in (0.1, 0.2, 0.3, 0.4, 0.5):
        is_kept = scores >= threshold
        print(f"At least {threshold}: {is_kept[is_good].mean():.0%} of good, {is_kept[~is_good].mean():.0%} of poor")


if __name__ == "__main__":
    parsed_arguments = parse_arguments()
    if not parsed_arguments.keep_network:
        write_network(parsed_arguments)
    write_grader(parsed_arguments)
