"""Saving and restoring training checkpoints."""

import logging
import pickle
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

import torch
from filelock import FileLock
from ignite.engine import Engine, Events
from torch import Tensor, nn

from custom_nets import processes
from custom_nets.engines.configuration import Options, describe_component, find_changed_options
from custom_nets.engines.keep_best import BestEpoch, KeepBest
from custom_nets.engines.trainer import Trainer
from custom_nets.errors import InputError
from custom_nets.networks.weights import serialize_state
from custom_nets.utils.atomic import acquire_lock, remove_temporary_files, write_atomically

logger = logging.getLogger(__name__)
CHECKPOINT_FORMAT = 2  # format 1 has no `configuration`
READABLE_FORMATS = (1, 2)
MAX_SAVE_TIME_FRACTION = 0.03  # of the training time


class Checkpoint(TypedDict):
    """The content of checkpoint.pt."""

    format: int
    settings: dict[str, str]
    configuration: dict[str, Options]
    epoch: int
    network: dict[str, Tensor]
    optimizer: dict[int, dict[str, Tensor]]
    learning_rates: list[float]
    best: dict


def read_checkpoint(path: Path) -> Checkpoint:
    """Load checkpoint.pt, and check that this release supports its format."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"cannot read the checkpoint {path}: {type(error).__name__}") from error
    checkpoint_format = checkpoint.get("format") if isinstance(checkpoint, dict) else None
    if checkpoint_format not in READABLE_FORMATS:
        raise InputError(
            f"{path} has checkpoint format {checkpoint_format}, expected one of {READABLE_FORMATS}; "
            "upgrade retina-vessels or use another --output_dir"
        )
    return checkpoint


class Resume:
    """Save a checkpoint to `path` after an epoch, and resume from it. It must be the trainer's last handler.

    Resuming requires the same `settings` and the same network, loss, preprocessing, augmentation, optimiser and
    validation. The number of epochs may increase.

    Args:
        settings: values that are compared by `repr`. A field that is added to a dataclass among them therefore needs
            `repr=False`, or existing checkpoints are refused.
    """

    def __init__(
        self,
        path: str,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        scheduler: torch.optim.lr_scheduler.LRScheduler,
        keep_best: KeepBest,
        settings: Mapping[str, object],
    ) -> None:
        self.path = Path(path)
        self.network = network
        self.optimizer = optimizer
        self.scheduler = scheduler
        self.keep_best = keep_best
        self.components = dict(settings)
        all_settings = {
            **settings,
            "network": [tuple(parameter.shape) for parameter in network.parameters()],
            "optimizer": type(optimizer).__name__,
            "processes": processes.get_world_size(),
        }
        self.settings = {name: repr(value) for name, value in all_settings.items()}
        self.configuration: dict[str, Options] = {}
        self.lock = FileLock(self.path.with_name(".lock"))
        self.next_save_time = 0.0

    def attach(self, trainer: Trainer) -> None:
        self.configuration = self._describe_run(trainer)
        if self.path.exists():
            self._restore_checkpoint(trainer)
        elif self.keep_best.path.exists():
            raise InputError(
                f"{self.keep_best.path} exists, and training would replace it; move it or use another --output_dir"
            )
        if processes.rank() == 0:
            trainer.add_event_handler(Events.STARTED, self._lock_directory)
            trainer.add_event_handler(Events.STARTED | Events.EPOCH_COMPLETED, self._save_checkpoint)
            trainer.add_event_handler(Events.COMPLETED | Events.EXCEPTION_RAISED, self._unlock_directory)

    def _describe_run(self, trainer: Trainer) -> dict[str, Options]:
        validator = self.keep_best.validator
        # A scheduler's integer options count steps, and may scale with the number of epochs.
        scheduler_options = {name: value for name, value in vars(self.scheduler).items() if isinstance(value, float)}
        components = {
            "network_def": self.network,
            "loss": trainer.loss_function,
            "preprocessing": getattr(getattr(trainer.data_loader, "dataset", None), "transform", None),
            "teacher": getattr(getattr(trainer.data_loader, "teacher", None), "options", None),
            "group_weights": getattr(trainer.data_loader, "group_weights", None),
            "crops": self.components.get("crops"),
            "augmentations": self.components.get("augmentations"),
            "optimizer": self.optimizer.defaults,
            "scheduler": {"class": type(self.scheduler).__name__, **scheduler_options},
            "clip_norm": trainer.clip_norm,
            "inferer": validator.inferer,
            "postprocessing": getattr(validator, "postprocessing", None),
            "dice_share": self.keep_best.dice_share,
        }
        return {name: describe_component(component) for name, component in components.items()}

    def _lock_directory(self) -> None:
        acquire_lock(self.lock, self.path.parent)
        remove_temporary_files(self.path.parent.iterdir())

    def _unlock_directory(self, trainer: Engine, error: BaseException | None = None) -> None:
        self.lock.release()
        if error:
            raise error

    def _check_same_run(self, checkpoint: Checkpoint) -> None:
        changes = [name for name, value in self.settings.items() if checkpoint["settings"].get(name) != value]
        if not changes and checkpoint["format"] > 1:
            changes = find_changed_options(checkpoint["configuration"], self.configuration)
        if changes:
            raise InputError(f"{self.path} is from a run with other {', '.join(changes)}; use another --output_dir")
        if checkpoint["format"] == 1:
            logger.warning(
                f"{self.path} has format 1, which records no loss, preprocessing or network options; "
                "assuming that they are unchanged"
            )

    def _restore_checkpoint(self, trainer: Trainer) -> None:
        checkpoint = read_checkpoint(self.path)
        self._check_same_run(checkpoint)
        self.network.load_state_dict(checkpoint["network"])
        # The parameter groups are not restored, because they hold device-dependent flags.
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": checkpoint["optimizer"]})
        for group, learning_rate in zip(self.optimizer.param_groups, checkpoint["learning_rates"], strict=True):
            group["lr"] = learning_rate
        self.keep_best.best = BestEpoch(**checkpoint["best"])
        state = trainer.state
        state.epoch = checkpoint["epoch"]
        state.iteration = state.epoch * state.epoch_length
        self.scheduler.last_epoch = state.iteration  # the scheduler advances once per iteration
        if self.keep_best.should_stop(state.epoch):
            state.max_epochs = state.epoch
        progress = "has finished" if state.epoch >= state.max_epochs else "resumes"
        logger.info(f"{self.path.parent} {progress} after epoch {state.epoch}")

    def _save_checkpoint(self, trainer: Engine) -> None:
        is_last_epoch = trainer.state.epoch == trainer.state.max_epochs or trainer.should_terminate
        if time.monotonic() < self.next_save_time and not is_last_epoch:
            return
        checkpoint = Checkpoint(
            format=CHECKPOINT_FORMAT,
            settings=self.settings,
            configuration=self.configuration,
            epoch=trainer.state.epoch,
            network=self.network.state_dict(),
            optimizer=self.optimizer.state_dict()["state"],
            learning_rates=[float(group["lr"]) for group in self.optimizer.param_groups],
            best=asdict(self.keep_best.best),
        )
        start_time = time.monotonic()  # after reading the learning rates, which synchronises with the device
        write_atomically(self.path, serialize_state(checkpoint))
        self.next_save_time = start_time + (time.monotonic() - start_time) / MAX_SAVE_TIME_FRACTION
