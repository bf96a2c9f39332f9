"""One kind of vessel in one image, with the intermediate results that its features share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from custom_nets.imaging.runs import PixelRuns, encode_runs
from custom_nets.imaging.skeletons import skeletonize
from custom_nets.metrics.vascular import compute_component_areas, compute_fractal_dimension
from retina_vessels.measurement.centrelines import Centrelines, trace_centrelines
from retina_vessels.measurement.forks import Forks, measure_forks
from retina_vessels.measurement.geometry import AnnularSector
from retina_vessels.measurement.graph import VesselGraph, build_graph
from retina_vessels.measurement.grid import Grid
from retina_vessels.measurement.linking import Links, link_segments
from retina_vessels.measurement.major import MajorVessels, select_major_vessels
from retina_vessels.measurement.paths import VesselPaths, trace_paths

MAJOR_LENGTH = 5.0  # field sizes; about a sixth of the vessels that an expert labels in a photograph


@dataclass(frozen=True, eq=False)
class VesselLayer:
    """Every property is computed on first use and cached. Points and lengths are in grid coordinates."""

    grid: Grid
    cropped_mask: np.ndarray
    """The result of `grid.crop_gradable`, in the image's own pixels."""

    @cached_property
    def mask(self) -> np.ndarray:
        """The mask on the grid, with square pixels."""
        return self.grid.resample(self.cropped_mask)

    @cached_property
    def runs(self) -> PixelRuns:
        return encode_runs(self.mask)

    @cached_property
    def density(self) -> float:
        """The fraction of the gradable pixels that are in the mask."""
        return np.count_nonzero(self.cropped_mask) / self.grid.image_gradable_area

    @cached_property
    def component_areas(self) -> np.ndarray:
        """The area of each 8-connected component, in the image's own pixels."""
        return compute_component_areas(self.cropped_mask)

    def compute_fractal_dimension(self, shape: AnnularSector | None = None) -> float:
        """Return the box-counting dimension of the whole mask, or of its part in `shape`."""
        return compute_fractal_dimension(self.cropped_mask if shape is None else shape.rasterize_runs(self.runs))

    @cached_property
    def skeleton_pixel_count(self) -> int:
        """The size of the skeleton that the PG-Mamba paper uses, in the image's own pixels."""
        return int(np.count_nonzero(skeletonize(self.cropped_mask)))

    @cached_property
    def graph(self) -> VesselGraph:
        return build_graph(self.mask)

    @cached_property
    def centrelines(self) -> Centrelines:
        return trace_centrelines(self.mask, self.graph)

    @cached_property
    def links(self) -> Links:
        return link_segments(self.graph, self.centrelines)

    @cached_property
    def paths(self) -> VesselPaths:
        return trace_paths(self.graph, self.centrelines, self.links)

    @cached_property
    def forks(self) -> Forks:
        return measure_forks(self.centrelines, self.links)

    @cached_property
    def major_vessels(self) -> MajorVessels:
        return select_major_vessels(self.paths, self.grid.field_size, self.grid.gradable_fraction * MAJOR_LENGTH)

    @cached_property
    def is_member(self) -> np.ndarray:
        """Whether each segment of `graph` belongs to this layer."""
        return np.ones(self.graph.segment_count, bool)


@dataclass(frozen=True, eq=False)
class ClassLayer(VesselLayer):
    """The arteries or the veins. They share the graph of `parent`, which is traced once, and own some segments."""

    parent: VesselLayer
    is_in_class: np.ndarray
    """For each segment of the parent's graph."""

    @cached_property
    def graph(self) -> VesselGraph:
        return self.parent.graph

    @cached_property
    def centrelines(self) -> Centrelines:
        return self.parent.centrelines

    @cached_property
    def links(self) -> Links:
        return self.parent.links

    @cached_property
    def forks(self) -> Forks:
        return self.parent.forks

    @cached_property
    def is_member(self) -> np.ndarray:
        return self.is_in_class & ~self.links.is_internal

    @cached_property
    def paths(self) -> VesselPaths:
        return self.parent.paths.select(self.is_member[self.parent.paths.segment_indices])

    @cached_property
    def major_vessels(self) -> MajorVessels:
        return select_major_vessels(self.paths, self.grid.field_size, self.grid.gradable_fraction * MAJOR_LENGTH / 2)
