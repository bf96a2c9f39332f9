"""Time the networks against their baselines, and print a Markdown table."""

import os

from retina_vessels.cli import ENVIRONMENT

os.environ.update(ENVIRONMENT | dict(os.environ))  # as the command does, before PyTorch is imported

import fire

from benchmarks.run import run_benchmarks

fire.Fire(fire.decorators.SetParseFn(str)(run_benchmarks))
