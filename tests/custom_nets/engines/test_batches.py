import pytest
import torch
from torch import nn

from custom_nets.data.annotations import Annotations
from custom_nets.engines import DeviceBatches, Teacher
from custom_nets.transforms import RandomCrops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def make_item(value, group="", **keys):
    ones = torch.ones(1, 8, 8)
    item = {"image": value * ones, "fov_mask": ones.bool(), "label": 0 * ones}
    return item | {"annotations": Annotations(sampling_group=group)} | keys


def sample_batch(items, **options):
    """The last of several batches, which on a GPU comes from a CUDA graph."""
    *_, batch = DeviceBatches(items, RandomCrops(8, warped=0), [], 1000, 4, DEVICE, **options)
    return batch["image"][:, 0, 4, 4].round().cpu(), batch["label"][:, :, 4, 4].round().cpu()


def test_groups_are_sampled_by_weight_whatever_their_size():
    items = [make_item(0, "rare"), *[make_item(1, "common")] * 9, make_item(2, "excluded")]
    values, labels = sample_batch(items, group_weights={"rare": 3, "excluded": 0})
    assert (values.long().bincount(minlength=3) / 1000).tolist() == pytest.approx([0.75, 0.25, 0], abs=0.05)
    assert labels.shape[1] == 1


@pytest.mark.parametrize(("teacher", "expected"), [(None, [0, 1]), (Teacher(nn.Identity()), [1, 0])])
def test_partial_label_has_unknown_planes_until_a_teacher_fills_them(teacher, expected):
    items = [make_item(4), make_item(5, unknown=torch.ones(1, 8, 8, dtype=torch.bool))]
    values, labels = sample_batch(items, teacher=teacher)
    assert labels[values == 4].unique(dim=0).tolist() == [[0, 0]]
    assert labels[values == 5].unique(dim=0).tolist() == [expected]
