import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from capture.simulator.demo import DemoSource
from installers.project import INSTALLERS_DIRECTORY, ROOT
from pipeline.options import Options
from pipeline.pipeline import Pipeline
from tests.installers.system.glare_video import GlareVideo


@pytest.fixture(scope="session")
def build_installer(tmp_path_factory):
    """A function that builds an installer, or finds it in the directory PDPRIOR_CAM_DIST."""

    def get_installer(system, pattern, *options):
        dist = os.environ.get("PDPRIOR_CAM_DIST")
        if dist is None:
            dist = tmp_path_factory.mktemp(system)
            command = [INSTALLERS_DIRECTORY / "build", system, "--quick", "--dist", dist, *options]
            subprocess.run(command, check=True)
        (path,) = Path(dist).glob(pattern)
        subprocess.run(["sha256sum", "--check", f"{path.name}.sha256"], cwd=dist, check=True)
        return path

    return get_installer


@pytest.fixture(scope="session")
def demo_image():
    return Pipeline().process(DemoSource().read(), Options()).image


@pytest.fixture(scope="session")
def heic_photo():
    """The path of a 64 x 48 HEIC photo."""
    return ROOT / "tests/capture/files/data/photo.heic"


@pytest.fixture(scope="session")
def glare_video(tmp_path_factory):
    return GlareVideo(tmp_path_factory.mktemp("video") / "glare.mp4")


@pytest.fixture(scope="session")
def correlate_with_demo(demo_image):
    """A function that gives an RGB or grey image's Pearson correlation with the demo's output."""

    def compute_correlation(image):
        expected = demo_image if image.ndim == 3 else cv2.cvtColor(demo_image, cv2.COLOR_RGB2GRAY)
        # Downscaled, so that head motion has little effect.
        small = (cv2.resize(p, (32, 18), interpolation=cv2.INTER_AREA) for p in (image, expected))
        with np.errstate(invalid="ignore"):  # a constant image gives NaN
            return np.corrcoef([p.ravel() for p in small])[0, 1]

    return compute_correlation
