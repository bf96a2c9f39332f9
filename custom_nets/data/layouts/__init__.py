"""The file layout and the split of each public data set. To add one, add it to `LAYOUTS` in its modality's module."""

from custom_nets.data.layouts import angiograms, multi_camera, photographs
from custom_nets.data.layouts.base import DatasetFiles, Layout, PublishedFolds, Sample

LAYOUTS: dict[str, Layout] = photographs.LAYOUTS | multi_camera.LAYOUTS | angiograms.LAYOUTS

__all__ = ["LAYOUTS", "DatasetFiles", "Layout", "PublishedFolds", "Sample"]
