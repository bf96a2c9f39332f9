import pytest
from monai.losses import DiceLoss
from monai.transforms import Compose

from custom_nets.engines.configuration import describe_component, find_changed_options
from custom_nets.losses import BceDiceLoss
from custom_nets.networks import PGMamba, VFGSNet
from custom_nets.transforms import AddClahed, RandomCrops, ScaleToPercentiled


def find_changes(saved, current):
    return find_changed_options({"item": describe_component(saved)}, {"item": describe_component(current)})


def make_pgmamba(routes):
    return PGMamba(width=8, depths=[1], routes=routes)


@pytest.mark.parametrize(
    ("saved", "current", "expected"),
    [
        (BceDiceLoss(1), BceDiceLoss(2), "item.vessel_weight (1, now 2)"),
        (DiceLoss(), DiceLoss(squared_pred=True), "item.squared_pred (False, now True)"),
        (VFGSNet(widths=(8, 16), reach=10), VFGSNet(widths=(8, 16)), "reach (10, now None)"),
        (make_pgmamba(["rows"]), make_pgmamba(["columns"]), "routes ([rows], now [columns])"),
        (Compose([AddClahed()]), Compose([AddClahed(), AddClahed()]), "item (1 items, now 2 items)"),
        (Compose([AddClahed()]), Compose([ScaleToPercentiled()]), "item.0 (AddClahed, now ScaleToPercentiled)"),
    ],
)
def test_changed_option_is_reported_with_both_values(saved, current, expected):
    (change,) = find_changes(saved, current)
    assert change.endswith(expected)


def test_equal_values_of_other_types_are_not_changes():
    assert find_changes(RandomCrops(8, zoom=(1.0, 2.0)), RandomCrops(8, zoom=[1, 2])) == []


def test_option_added_by_later_release_is_not_a_change():
    current = ScaleToPercentiled()
    current.added_option = 1
    assert find_changes(ScaleToPercentiled(), current) == []
