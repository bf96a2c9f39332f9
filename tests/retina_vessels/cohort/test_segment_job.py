import pickle

import numpy as np
import torch

from retina_vessels import segment
from retina_vessels.cohort.scale import ScaleOptions
from retina_vessels.cohort.segment_job import SegmentJob
from retina_vessels.inference.registry import find_auxiliary_bundles, find_bundle
from retina_vessels.inference.segmenter import Segmenter
from retina_vessels.types import ImageRecord


def test_job_and_its_analysis_are_picklable(photograph):
    bundles = [find_bundle("vfgsnet_fundus")]
    job = SegmentJob(Segmenter(bundles, find_auxiliary_bundles(bundles), torch.device("cpu")), ScaleOptions(), False)
    job, record = pickle.loads(pickle.dumps((job, ImageRecord("eye", photograph))))
    analysis = pickle.loads(pickle.dumps(job(record, {})))
    assert np.array_equal(analysis.arrays["mask"], segment(photograph, device="cpu").mask)
