"""One optimisation step, with mixed precision, compiled blocks and CUDA graph capture."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from custom_nets.ops.cuda_graphs import CudaGraphRunner
from custom_nets.ops.execution import PLAIN_MODE, ExecutionMode, select_execution_mode
from custom_nets.ops.snapshot import Snapshot


class TrainingStep:
    """Forward pass, loss, backward pass and update. With a fused optimiser on one GPU, they run as one CUDA graph.

    The first batch validates `dtype` and `fuse` against plain PyTorch.

    Args:
        dtype: the autocast dtype, or None to disable mixed precision.
        fuse: compile the blocks. Without a cache, this takes about a minute.
        clip_norm: the maximum gradient norm, or None to disable clipping.
    """

    def __init__(
        self,
        network: nn.Module,
        loss_function: Callable[[Tensor, Tensor], Tensor],
        optimizer: torch.optim.Optimizer,
        dtype: torch.dtype | None,
        fuse: bool,
        clip_norm: float | None = None,
    ) -> None:
        self.network = network
        self.loss_function = loss_function
        self.optimizer = optimizer
        self.mode = ExecutionMode(dtype, fuse)
        self._is_validated = False
        self.clip_norm = clip_norm
        self.device = next(network.parameters()).device
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        self._runner: Callable[[Tensor, Tensor], Tensor] = self._run_step
        if self._is_capturable():
            for group in optimizer.param_groups:  # a CUDA graph would freeze a learning rate that is not a tensor
                group.update(capturable=True, lr=torch.as_tensor(group["lr"], device=self.device))
            self._runner = CudaGraphRunner(self._run_step, self.device, network.parameters, self._list_other_state)

    def _is_capturable(self) -> bool:
        if self.device.type != "cuda" or isinstance(self.network, DistributedDataParallel):
            return False
        return all(group.get("fused") and "capturable" in group for group in self.optimizer.param_groups)

    def _list_other_state(self) -> list[Tensor]:
        optimizer_state = [value for state in self.optimizer.state.values() for value in state.values()]
        values = [*self.network.buffers(), *optimizer_state, *vars(self.scaler).values()]
        return [value for value in values if isinstance(value, Tensor)]

    def _try_mode(self, images: Tensor, labels: Tensor, mode: ExecutionMode) -> Tensor:
        """Return the logits in `mode` and check that its gradients are finite, without changing any state."""
        # Without its wrapper, so that each process decides alone and no collective operation runs.
        network = self.network.module if isinstance(self.network, DistributedDataParallel) else self.network
        snapshot = Snapshot(network.buffers(), self.device)
        try:
            with torch.set_grad_enabled(mode != PLAIN_MODE), mode.activate(self.device):
                logits = network(images)
            if logits.requires_grad:
                parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
                gradients = torch.autograd.grad(self.loss_function(logits, labels), parameters, materialize_grads=True)
                if not nn.utils.get_total_norm(gradients).isfinite():
                    raise FloatingPointError("the gradients are not finite")
            return logits.detach()
        finally:
            snapshot.restore()

    def _run_step(self, images: Tensor, labels: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        with self.mode.activate(self.device):
            logits = self.network(images)
        loss = self.loss_function(logits, labels)
        self.scaler.scale(loss).backward()
        if self.clip_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.network.parameters(), self.clip_norm)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        """Run one step, and return its loss."""
        if not self._is_validated:
            self.mode = select_execution_mode(self.mode, partial(self._try_mode, images, labels))
            self._is_validated = True
        return self._runner(images, labels)
