"""The training set that adapts `pgmamba_capillaries` to real scans, which have no capillary labels.

`python -m retina_vessels.bundling.capillary_adaptation SYNTHETIC ROSSA WEIGHTS OUTPUT_DIRECTORY`
"""

from pathlib import Path

import fire
import numpy as np

from custom_nets.bundle import choose_device
from custom_nets.data.samples import find_samples
from custom_nets.data.splits import write_split
from custom_nets.io.labels import read_label
from custom_nets.io.readers import read_image
from custom_nets.io.writers import write_png
from retina_vessels.inference.pipeline import load_pipeline
from retina_vessels.inference.registry import find_bundle
from retina_vessels.types import Structure


def write_adaptation_set(synthetic_directory: str, rossa_directory: str, weights: str, output_directory: str) -> None:
    """Write a split.csv of the synthetic pairs and of ROSSA's training images, which get model-made soft labels.

    Such a label is 1 on ROSSA's own label of the large vessels, and elsewhere the probability that `weights` give.
    """
    output = Path(output_directory)
    pipeline = load_pipeline(find_bundle("pgmamba_capillaries", weights), choose_device())
    samples = find_samples("octa_synthetic", synthetic_directory, output / "unpacked")
    for sample in find_samples("rossa", rossa_directory, output / "unpacked"):
        if sample.part == "train" and sample.label:
            probability = pipeline.segment(read_image(sample.image)).probabilities[Structure.VESSEL]
            label_path = output / "labels" / sample.label.name
            label_path.parent.mkdir(parents=True, exist_ok=True)
            write_png(label_path, np.maximum(probability, read_label(sample.label)))
            samples.append(sample._replace(label=label_path))
    write_split(output / "split.csv", samples)


if __name__ == "__main__":
    fire.Fire(write_adaptation_set)
