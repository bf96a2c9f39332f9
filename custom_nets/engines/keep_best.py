"""Validation during training, model selection and early stopping."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

from ignite.engine import Engine, Events
from monai.engines import SupervisedEvaluator
from monai.handlers import ValidationHandler
from tqdm import tqdm

from custom_nets import processes
from custom_nets.networks.weights import save_weights

logger = logging.getLogger(__name__)


@dataclass
class BestEpoch:
    """The selected epoch and its validation scores. The field names are keys of checkpoint.pt."""

    epoch: int = 0
    dice: float = -1.0
    brier: float = math.inf
    top_dice: float = -1.0  # the highest Dice of any epoch


class KeepBest(ValidationHandler):
    """Validate every `interval` epochs and after the last epoch, and save the best weights to `path`.

    MONAI's `CheckpointSaver` and `EarlyStopHandler` select on one metric and cannot restore this state on resuming.

    Args:
        validator: computes the metrics `val_dice` and `val_brier`.
        path: the file for the best weights.
        interval: epochs between validations.
        dice_share: if set, select the lowest Brier score among the epochs whose Dice is at least this fraction of
            the highest Dice so far, as PG-Mamba does. If None, select the highest Dice.
        patience: stop after this many epochs without improvement. None disables early stopping.
    """

    validator: SupervisedEvaluator

    def __init__(
        self,
        validator: SupervisedEvaluator,
        path: str,
        interval: int = 1,
        dice_share: float | None = None,
        patience: int | None = None,
    ) -> None:
        super().__init__(interval, validator)
        self.path = Path(path)
        self.dice_share = dice_share
        self.patience = patience
        self.best = BestEpoch()

    def attach(self, engine: Engine) -> None:
        super().attach(engine)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._validate_last_epoch)

    def _validate_last_epoch(self, engine: Engine) -> None:
        if engine.state.epoch == engine.state.max_epochs and engine.state.epoch % self.interval != 0:
            self(engine)

    def update_best(self, epoch: int, dice: float, brier: float) -> bool:
        """Record the validation scores of `epoch`. Return True if it is the new best epoch."""
        self.best.top_dice = max(self.best.top_dice, dice)
        if self.dice_share is None:
            is_best = dice > self.best.dice
        else:
            min_dice = self.dice_share * self.best.top_dice
            is_best = dice >= min_dice and (brier < self.best.brier or self.best.dice < min_dice)
        if is_best:
            self.best = BestEpoch(epoch, dice, brier, self.best.top_dice)
        return is_best

    def should_stop(self, epoch: int) -> bool:
        """Return True if `epoch` is at least `patience` epochs after the best one."""
        return self.patience is not None and epoch - self.best.epoch >= self.patience

    def __call__(self, engine: Engine) -> None:
        super().__call__(engine)
        epoch = engine.state.epoch
        dice = float(self.validator.state.metrics["val_dice"])
        brier = float(self.validator.state.metrics["val_brier"])
        if not math.isfinite(brier):
            raise FloatingPointError(f"training diverged: val_brier is {brier} at epoch {epoch}; lower --learning_rate")
        is_best = self.update_best(epoch, dice, brier)
        if processes.rank() == 0:  # Ignite has synchronised the metrics across processes
            message = f"Epoch {epoch}: validation Dice {dice:.4f}, Brier {brier:.4f}"
            if is_best:
                save_weights(self.validator.network, self.path)
                message += f"; saved to {self.path}"
            with tqdm.external_write_mode():
                logger.info(message)
        if self.should_stop(epoch):
            engine.terminate()
