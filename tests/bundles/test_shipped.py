"""The committed weights for photographs score what their cards say."""

import json
import math
import re

import numpy as np
import pytest
import torch
from helpers import compute_dice, read_csv
from monai.bundle import ConfigParser
from PIL import Image
from scipy import ndimage

from custom_nets.imaging.disc import rasterize_ellipse
from custom_nets.io.labels import read_label
from custom_nets.io.readers import read_image
from custom_nets.metrics.scoring import EvaluationPair, score_pair
from custom_nets.networks.weights import load_weights
from custom_nets.types import RetinalImage
from retina_vessels.inference.pipeline import load_pipeline
from retina_vessels.inference.registry import find_bundle


def segment_image(bundle_name, image):
    pipeline = load_pipeline(find_bundle(bundle_name), torch.device("cpu"))
    return pipeline.segment(image if isinstance(image, RetinalImage) else read_image(image))


def mirror_image(path):
    return RetinalImage(read_image(path).pixels[:, ::-1].copy())


@pytest.mark.parametrize(
    ("name", "image_pattern", "label_template"),
    [
        ("vfgsnet_fundus", "FIVES_sample/images/*", "FIVES_sample/labels/{}.png"),
        ("vfgsnet_chasedb1", "CHASE_DB1/Image_1[1-4]?.jpg", "CHASE_DB1/{}_1stHO.png"),
    ],
)
def test_scores_match_the_metadata(repository_root, data_directory, name, image_pattern, label_template):
    rows = []
    for path in data_directory.glob(image_pattern):
        mask = segment_image(name, path).masks["vessel"]
        label = read_label(data_directory / label_template.format(path.stem))
        rows.append(score_pair(EvaluationPair(mask, mask, label, None), "image"))
    expected = json.loads((repository_root / "bundles" / name / "configs/metadata.json").read_text())["eval_metrics"]
    assert {score: np.mean([row[score] for row in rows]) for score in expected} == pytest.approx(expected, abs=0.001)


def test_hrf_validation_dice_matches_the_card(repository_root, data_directory):
    """Its 30 test images would take minutes."""
    dice_scores = [
        compute_dice(
            segment_image("vfgsnet_hrf", path).masks["vessel"],
            read_label(data_directory / f"HRF/manual1/{path.stem}.tif"),
        )
        for path in data_directory.glob("HRF/images/05_*")
    ]
    card = (repository_root / "bundles/vfgsnet_hrf/docs/README.md").read_text("utf-8")
    assert np.mean(dice_scores) == pytest.approx(float(re.search(r"validation split scores (\S+)", card)[1]), abs=0.001)


def test_bright_fringe_is_not_a_vessel(data_directory):
    image = data_directory / "FIVES_sample/images/10_A.jpg"
    label = read_label(data_directory / "FIVES_sample/labels/10_A.png")
    depth = ndimage.distance_transform_edt(np.array(Image.open(image))[..., 0] > 20)
    false_positives = segment_image("vfgsnet_fundus", image).masks["vessel"] & ~label
    assert false_positives[(depth > 0) & (depth < 20)].mean() < 0.02


@pytest.mark.parametrize(("name", "structure"), [("vfgsnet_fundus", "vessel"), ("vfgsnet_anatomy", "artery")])
def test_mirrored_image_gives_the_mirrored_mask(data_directory, name, structure):
    path = data_directory / "CHASE_DB1/Image_13L.jpg"
    mask = segment_image(name, path).masks[structure]
    assert compute_dice(mask, segment_image(name, mirror_image(path)).masks[structure][:, ::-1]) > 0.97


def test_anatomy_finds_the_disc_and_the_fovea_of_idrid_test_images(data_directory):
    directory = data_directory / "IDRiD_sample"
    centres = {row["file"]: row for row in read_csv(directory / "centres.csv")}
    for name in ("test_001.jpg", "test_010.jpg"):
        landmarks = segment_image("vfgsnet_anatomy", directory / "images" / name).landmarks
        for landmark, point in {"disc": landmarks.disc.centre, "fovea": landmarks.fovea}.items():
            expected = [float(centres[name][f"{landmark}_{axis}"]) for axis in "xy"]
            assert math.dist(point, expected) < landmarks.disc.diameter / 2  # the usual criterion of a detection
    disc = segment_image("vfgsnet_anatomy", directory / "images/IDRiD_55.jpg").landmarks.disc
    label = read_label(directory / "disc/IDRiD_55.png")
    assert compute_dice(rasterize_ellipse(disc, label.shape), label) > 0.88


@torch.no_grad()
def test_optimised_network_matches_plain_pytorch(repository_root, data_directory):
    bundle_directory = repository_root / "bundles/vfgsnet_fundus"
    image = data_directory / "FIVES_sample/images/2_A.jpg"
    parser = ConfigParser()
    parser.read_config(bundle_directory / "configs/inference.json")
    network = load_weights(parser.get_parsed_content("network_def"), bundle_directory / "models/model.pt").eval()
    item = parser.get_parsed_content("preprocessing")({"image": image})
    logits = parser.get_parsed_content("inferer")(item["image"][None], network)[0]
    expected = parser.get_parsed_content("postprocessing")({**item, "pred": logits})["pred"][0].numpy()
    assert compute_dice(segment_image("vfgsnet_fundus", image).masks["vessel"], expected) > 0.995
