"""Bland-Altman plots of predicted against labelled measurements."""

import io
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from custom_nets.evaluation.files import MeasurementPairs
from custom_nets.metrics.agreement import compute_agreement
from custom_nets.utils.atomic import write_atomically
from retina_vessels.measurement.registry import COLUMNS

LINE_STYLES = {"bias": "-", "limit_low": "--", "limit_high": "--"}


@rc_context({"svg.fonttype": "none"})  # text stays editable, and is several times faster to write
def write_plots(directory: Path, measurements: MeasurementPairs) -> None:
    """Write NAME.svg for each measurement that has limits of agreement, and delete those of other measurements."""
    figure = Figure(figsize=(5, 3.6))  # reused, since creating axes takes longer than saving them
    axes = figure.add_axes((0.19, 0.14, 0.77, 0.72))
    axes.set(xlabel="Mean of prediction and label", ylabel="Prediction minus label")
    axes.locator_params(nbins=5)
    (points,) = axes.plot([], [], "o", markersize=4)
    lines = {name: axes.plot([], [], style, color="grey", linewidth=1)[0] for name, style in LINE_STYLES.items()}
    for column in COLUMNS:
        path = directory / f"{column.name}.svg"
        statistics = compute_agreement(*measurements[column.name]) if column.name in measurements else {}
        if not LINE_STYLES.keys() <= statistics.keys():
            path.unlink(missing_ok=True)
            continue
        predicted, label = measurements[column.name]
        means = (predicted + label) / 2
        points.set_data(means, predicted - label)
        for name, line in lines.items():
            line.set_data([np.nanmin(means), np.nanmax(means)], [statistics[name]] * 2)
        limits = (
            f"bias {statistics['bias']:.3g}, limits {statistics['limit_low']:.3g} to {statistics['limit_high']:.3g}"
        )
        axes.set_title(f"{column.title}\n{limits}", fontsize=9, y=1.04)
        axes.relim()
        axes.autoscale_view()
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
        write_atomically(path, buffer.getvalue())
