import pytest
import torch
from ignite.engine import Engine, Events
from monai.engines import SupervisedEvaluator

from custom_nets.engines import KeepBest


@pytest.mark.parametrize(("dice_share", "expected_epochs"), [(None, [1, 2, 4]), (0.95, [1, 2, 3, 6])])
def test_update_best_selects_by_dice_or_by_brier(dice_share, expected_epochs):
    scores = [(0.5, 0.01), (0.8, 0.05), (0.79, 0.03), (0.81, 0.04), (0.7, 0.001), (0.78, 0.02)]
    handler = KeepBest(None, "", dice_share=dice_share, patience=2)
    assert [epoch for epoch, score in enumerate(scores, 1) if handler.update_best(epoch, *score)] == expected_epochs
    assert not handler.should_stop(expected_epochs[-1] + 1)
    assert handler.should_stop(expected_epochs[-1] + 2)


@pytest.mark.parametrize(
    ("max_epochs", "patience", "expected_epochs"), [(7, None, [3, 6, 7]), (6, None, [3, 6]), (20, 4, [3, 6, 9])]
)
def test_validation_runs_at_interval_and_last_epoch_until_early_stop(tmp_path, max_epochs, patience, expected_epochs):
    validator = SupervisedEvaluator("cpu", [torch.zeros(1)], torch.nn.Linear(1, 1), iteration_update=lambda *_: {})
    validated_epochs = []

    @validator.on(Events.EPOCH_COMPLETED)
    def record_epoch():
        validated_epochs.append(validator.state.epoch)
        validator.state.metrics = {"val_dice": 0.5, "val_brier": 0.1}

    trainer = Engine(lambda *_: None)
    KeepBest(validator, tmp_path / "model.pt", interval=3, patience=patience).attach(trainer)
    trainer.run([0], max_epochs)
    assert validated_epochs == expected_epochs
    torch.testing.assert_close(torch.load(tmp_path / "model.pt"), validator.network.state_dict())
