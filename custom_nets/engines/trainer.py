"""The training engine."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from importlib.util import find_spec

import torch
from ignite.engine import Events
from monai.engines import IterationEvents, SupervisedTrainer
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from custom_nets import processes
from custom_nets.engines.step import TrainingStep
from custom_nets.errors import InputError
from custom_nets.ops.precision import get_autocast_dtype

MIN_STEPS_TO_COMPILE = 5000  # compiling takes about a minute and saves about 10 ms per step


class Trainer(SupervisedTrainer):
    """MONAI's supervised trainer, running a `TrainingStep`. In a process group, gradients are averaged across it.

    Args:
        seed: each epoch's seed is derived from it, so a resumed run samples the same batches as an uninterrupted one.
        mixed_precision: use half precision on a GPU.
        fuse: compile the blocks. None compiles them on a GPU if at least `MIN_STEPS_TO_COMPILE` steps remain.
        clip_norm: the maximum gradient norm, or None to disable clipping.
        freeze_norms: keep batch norm's running statistics fixed. Use it to fine-tune with small batches, whose
            statistics are noisy.
        train_handlers: Ignite handlers to attach, in order.
        trainer_options: any other argument of `SupervisedTrainer`.
    """

    def __init__(
        self,
        device: torch.device | str,
        max_epochs: int,
        train_data_loader: Iterable,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        loss_function: Callable,
        seed: int = 0,
        mixed_precision: bool = True,
        fuse: bool | None = None,
        clip_norm: float | None = None,
        freeze_norms: bool = False,
        train_handlers: Sequence | None = None,
        **trainer_options: object,
    ) -> None:
        super().__init__(
            device,
            max_epochs,
            train_data_loader,
            network,
            optimizer,
            loss_function,
            decollate=False,
            **trainer_options,  # type: ignore[arg-type]
        )
        self.seed = seed
        self.mixed_precision = mixed_precision
        self.fuse = fuse
        self.clip_norm = clip_norm
        self.freeze_norms = freeze_norms
        # MONAI would attach the handlers before it sets `loss_function`, which `Resume` reads.
        self._register_handlers(train_handlers or [])
        self.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)

    def _start_epoch(self) -> None:
        torch.manual_seed(hash((self.seed, self.state.epoch, self.state.rank)) % 2**63)
        self.network.train()
        if self.freeze_norms:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()

    def _should_compile(self) -> bool:
        if self.fuse is not None:
            return self.fuse
        remaining_steps = self.state.max_epochs * self.state.epoch_length - self.state.iteration
        has_compiler = self.state.device.type == "cuda" and find_spec("triton") is not None
        return has_compiler and remaining_steps >= MIN_STEPS_TO_COMPILE

    @cached_property
    def _training_step(self) -> TrainingStep:
        dtype = get_autocast_dtype(self.state.device) if self.mixed_precision else None
        network = self.network
        if processes.get_world_size() > 1:
            # Searching the graph costs time at every step, so a network can declare that it is unnecessary.
            may_skip_parameters = not getattr(network, "uses_all_parameters", False)
            network = DistributedDataParallel(network, find_unused_parameters=may_skip_parameters)
        return TrainingStep(network, self.loss_function, self.optimizer, dtype, self._should_compile(), self.clip_norm)

    def _iteration(self, engine: SupervisedTrainer, batchdata: dict[str, Tensor]) -> dict:
        images, labels = self.prepare_batch(batchdata, self.state.device, self.non_blocking)
        self.state.output = {"loss": self._training_step(images, labels)}
        if self.state.iteration % self.state.epoch_length == 0:
            # Every process must validate with the batch norm statistics that rank 0 saves.
            processes.broadcast_tensors(self.network.buffers())
        self.fire_event(IterationEvents.MODEL_COMPLETED)
        return self.state.output

    def run(self) -> None:  # type: ignore[override]
        """Train the remaining epochs. Unlike Ignite's `run`, do nothing if none remain."""
        if int(os.environ.get("WORLD_SIZE", 1)) != processes.get_world_size():
            raise InputError("under torchrun, put the bundle's multi_gpu_train.json after train.json in --config_file")
        if self.state.epoch < self.state.max_epochs:
            try:
                super().run()
            except torch.OutOfMemoryError as error:  # a smaller batch is another recipe, so the user must choose it
                raise InputError(
                    f"out of memory on {self.state.device}; halve --batch_size and use another --output_dir"
                ) from error
            except OSError as error:
                raise InputError(f"{error}. The last checkpoint is intact, and the same command resumes") from error
