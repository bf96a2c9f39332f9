"""The progress bar of training, evaluation and inference."""

from ignite.engine import Engine, Events
from tqdm import tqdm

from custom_nets import processes


class Progress:
    """One progress bar over all iterations of a run, with the last loss of each epoch.

    Ignite's `ProgressBar` restarts at each epoch, so it cannot show the remaining time of a run.
    """

    def __init__(self, description: str, unit: str) -> None:
        self.description = description
        self.unit = unit

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._open_bar)
        engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: self.bar.update())
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._show_loss)
        engine.add_event_handler(Events.COMPLETED, lambda: self.bar.close())

    def _open_bar(self, engine: Engine) -> None:
        state = engine.state
        assert state.max_epochs is not None and state.epoch_length is not None
        self.bar = tqdm(
            desc=self.description,
            total=state.max_epochs * state.epoch_length,
            initial=state.iteration,
            unit=self.unit,
            disable=processes.rank() > 0,
        )

    def _show_loss(self, engine: Engine) -> None:
        output = engine.state.output
        if isinstance(output, dict) and "loss" in output:
            self.bar.set_postfix(epoch=engine.state.epoch, loss=float(output["loss"]))
