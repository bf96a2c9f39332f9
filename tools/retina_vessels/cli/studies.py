"""The commands for summaries, evaluation and experiments."""

from pathlib import Path
from statistics import fmean

from retina_vessels.cli.arguments import parse_positive_integer


def summarize(
    results: str,
    *,
    out: str,
    table: str | None = None,
    by: str | None = None,
    reference: str | None = None,
    columns: str | None = None,
    rule: str = "mean",
    exclude_suspect: bool = False,
) -> None:
    """Combine a run's images into eyes, participants and groups, without failed and excluded images.

    Args:
        results: the directory of a `segment` or `measure` run.
        out: the directory for participants.csv, groups.csv and the other tables.
        table: the report's review.csv, or any table of participants, eyes and groups by file.
        by: the columns that define the groups, with commas between.
        reference: the group to compare the others with. By default every pair is compared.
        columns: the measurements, with commas between. By default all are averaged, and a few are compared.
        rule: how an eye's images are combined: their `mean`, or the `best` by quality score.
        exclude_suspect: also omit the suspect images that no reviewer accepted.
    """
    from retina_vessels.studies.summarize import summarize

    summary = summarize(
        results,
        out,
        table=table,
        by=by,
        reference=reference,
        columns=columns,
        rule=rule,
        exclude_suspect=exclude_suspect,
    )
    print(f"{summary.text}\nThe tables are in {out}.")


def evaluate(
    predictions: str,
    labels: str,
    *,
    out: str,
    images: str | None = None,
    fields: str | None = None,
    region: str = "image",
    size: int | None = None,
    table: str | None = None,
    classes: str | None = None,
    soft_labels: bool = False,
    extra_labels: bool = False,
    differences: bool = False,
) -> None:
    """Score predictions against labels.

    Args:
        predictions: the directory of a `segment` run, or a directory or quoted pattern of masks or probability maps.
        labels: a directory or quoted pattern of labels.
        out: the directory for metrics.csv and its summaries.
        images: the images' directory, in which the field of view is found.
        fields: instead, a directory of field masks.
        region: score over the whole `image`, or inside the `field`.
        size: score on a square grid of this side, such as 512.
        table: a CSV file with each file's person.
        classes: the labels' classes, such as artery=1,vein=2,disc=3. Red and blue labels need none.
        soft_labels: keep the labels' grey values.
        extra_labels: allow labels that have no prediction.
        differences: also save maps of true positives (green), false negatives (red) and false positives (blue).
    """
    from custom_nets.metrics.summary import format_summary
    from retina_vessels.studies.evaluate import evaluate

    summaries = evaluate(
        predictions,
        labels,
        out,
        images=images,
        fields=fields,
        region=region,
        size=parse_positive_integer("size", size) if size else None,
        table=table,
        classes=classes,
        soft_labels=soft_labels,
        extra_labels=extra_labels,
        differences=differences,
        progress=True,
    )
    print(f"{format_summary(summaries)}, scored in the {region}. See {Path(out, 'metrics.csv')}.")


def compare(*runs: str, out: str) -> None:
    """Test evaluated runs against the first one.

    Args:
        runs: directories that `evaluate` or `crossval` wrote.
        out: the directory for the tests, the tables and the plot.
    """
    from retina_vessels.studies.compare import compare

    compare(runs, out)
    print(Path(out, "table.md").read_text(encoding="utf-8") + f"The tests are in {Path(out, 'tests.csv')}.")


def fuse(*observers: str, out: str) -> None:
    """Average several observers' masks into soft labels.

    Args:
        observers: a directory or quoted pattern of masks for each observer.
        out: the directory for the soft labels and agreement.csv.
    """
    from retina_vessels.studies.fuse import fuse

    scores = [agreement["dice"] for agreement in fuse(observers, out).values()]
    print(f"{len(scores)} soft labels are in {out}. The observers agree at a mean Dice of {fmean(scores):.4f}.")


def _split_names(names: str | None) -> tuple[str, ...]:
    return tuple(names.split(",")) if names else ()


def _parse_training_overrides(epochs: int | None, device: str | None) -> dict[str, object]:
    overrides = {"epochs": parse_positive_integer("epochs", epochs) if epochs else None, "device": device}
    return {key: value for key, value in overrides.items() if value}


def crossval(
    bundle: str,
    dataset_dir: str,
    *,
    out: str,
    folds: int = 5,
    overlays: str | None = None,
    epochs: int | None = None,
    device: str | None = None,
) -> None:
    """Cross-validate a bundle's recipe, split by subject. Running again resumes.

    Args:
        bundle: a shipped bundle's name, or a bundle's directory.
        dataset_dir: the data set.
        out: the directory for the folds and their pooled scores.
        folds: the number of folds. WOIVES has its five published ones.
        overlays: the bundle's overlays or JSON files, with commas between, such as published,unet.
        epochs: instead of the recipe's.
        device: cpu or cuda.
    """
    fold_count = parse_positive_integer("folds", folds)
    overrides = _parse_training_overrides(epochs, device)
    from custom_nets.metrics.summary import format_summary
    from retina_vessels.studies.experiments import cross_validate

    summaries = cross_validate(bundle, dataset_dir, out, fold_count, _split_names(overlays), **overrides)
    print(f"{format_summary(summaries)}. See {Path(out, 'metrics.csv')}.")


def ablate(
    bundle: str,
    dataset_dir: str,
    *,
    out: str,
    variants: str | None = None,
    seeds: int = 3,
    overlays: str | None = None,
    epochs: int | None = None,
    device: str | None = None,
) -> None:
    """Train and compare variants of a bundle's network. The other options are those of `crossval`.

    Args:
        variants: overlays with commas between, such as udbv,unet,vmunet. By default, the paper's ablations.
        seeds: the number of runs of each variant.
    """
    seed_count = parse_positive_integer("seeds", seeds)
    overrides = _parse_training_overrides(epochs, device)
    from retina_vessels.studies.experiments import run_ablation

    run_ablation(bundle, dataset_dir, out, _split_names(variants), seed_count, _split_names(overlays), **overrides)
    print(Path(out, "table.md").read_text(encoding="utf-8") + f"The spread over seeds is in {Path(out, 'seeds.csv')}.")


def explain(image: str, *, out: str, bundle: str, weights: str | None = None, overlays: str | None = None) -> None:
    """Draw VFGS-Net's Grad-CAM maps, or PG-Mamba's gate and routes.

    Args:
        image: the image.
        out: the directory for the figures.
        bundle: a shipped bundle's name, or a bundle's directory.
        weights: other weights, such as an ablation's.
        overlays: the overlays that those weights were trained with.
    """
    from retina_vessels.studies.explain import explain

    explain(image, out, bundle, weights, _split_names(overlays))
    print(f"The figures are in {out}.")


COMMANDS = (summarize, evaluate, compare, crossval, ablate, explain, fuse)
