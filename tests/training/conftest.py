from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from capture import simulator
from training.dataset import read_rgb
from training.prepare import add_portraits
from training.synthesis.renderer import ClipRenderer


@pytest.fixture(autouse=True)
def seeded_single_thread_torch():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="session")
def portrait_rgb():
    return read_rgb(Path(simulator.__file__).with_name("grace_hopper.jpg"))


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory, portrait_rgb):
    """Two training faces, one validation face (`held_out_1`), and a synthetic panorama."""
    portraits, data = tmp_path_factory.mktemp("portraits"), tmp_path_factory.mktemp("data")
    (portraits / "glasses").mkdir()
    for name in ("glasses/fitted", "plain", "held_out_1"):
        cv2.imwrite(str(portraits / f"{name}.png"), portrait_rgb[..., ::-1])
    add_portraits(portraits, data)
    (data / "environments").mkdir()
    tiles = np.random.default_rng(0).integers(60, 200, (4, 8, 3), np.uint8)
    cv2.imwrite(str(data / "environments" / "room.jpg"), cv2.resize(tiles, (256, 128)))
    return data


@pytest.fixture(scope="session")
def renderer(data_directory):
    return ClipRenderer(data_directory, torch.device("cpu"), 3, seed=0, is_compiled=False)
