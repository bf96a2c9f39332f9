"""Handlers that save an evaluator's masks and scores."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from ignite.engine import Engine, Events

from custom_nets.evaluation.files import write_differences, write_evaluation
from custom_nets.io.discovery import mark_output_directory
from custom_nets.io.writers import write_png
from custom_nets.metrics.summary import format_summary
from custom_nets.transforms.item import Item

logger = logging.getLogger(__name__)


def _get_item(engine: Engine) -> Item:
    """The current batch, updated with its postprocessed output."""
    return cast(Item, engine.state.batch) | cast(Item, engine.state.output)


class SaveMasks:
    """Save each mask under `output_dir` as its item's `name` plus `.png`, and each class's under `classes`."""

    def __init__(self, output_dir: str) -> None:
        self.output_directory = Path(output_dir)

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._create_directory)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._save_masks)
        engine.add_event_handler(Events.COMPLETED, lambda: logger.info(f"The masks are in {self.output_directory}"))

    def _create_directory(self) -> None:
        # The marker would hide the images in a directory that the user already has.
        if not self.output_directory.exists():
            mark_output_directory(self.output_directory)

    def _save_masks(self, engine: Engine) -> None:
        item = _get_item(engine)
        file_name = f"{item['name']}.png"
        write_png(self.output_directory / file_name, item["pred"][0].numpy())
        for class_name, mask in item["classes"].items():
            write_png(self.output_directory / "classes" / class_name / file_name, mask)


class SaveScores:
    """Write the files of `retina-vessels evaluate` under `output_dir`, with each image's difference map.

    Args:
        protocol: the scoring settings, for protocol.json.
    """

    def __init__(self, output_dir: str, protocol: Mapping[str, object]) -> None:
        self.output_directory = Path(output_dir)
        self.protocol = {**protocol, "field_known": True}
        self.rows: list[dict[str, object]] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._collect_scores)
        engine.add_event_handler(Events.COMPLETED, self._save_scores)

    def _collect_scores(self, engine: Engine) -> None:
        item = _get_item(engine)
        self.rows.append({"file": item["name"], "person": item["person"], **item["scores"]})
        write_differences(self.output_directory, item["name"], item["pair"])

    def _save_scores(self) -> None:
        summaries = write_evaluation(self.output_directory, self.rows, self.protocol)
        logger.info(f"{format_summary(summaries)}; see {self.output_directory}")
