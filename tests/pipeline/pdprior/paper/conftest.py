import numpy as np
import pytest

import pipeline.pdprior.paper  # noqa: F401 - before torch, so that its threads do not spin
from benchmarks.baselines import demosaic_frame
from capture.simulator.film import film
from capture.simulator.scenes import SCENES


@pytest.fixture(scope="package")
def eye_angles():
    """Return (4, 35, 50, 3) linear angles of an eye under screen glare. A U-Net must pad them."""
    simulated = next(film(SCENES["screen"], 1))
    return np.ascontiguousarray(demosaic_frame(simulated.frame)[:, 150:185, 262:312])
