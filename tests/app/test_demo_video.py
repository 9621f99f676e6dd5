import av
import numpy as np
import pytest

from app import demo_video


@pytest.mark.parametrize("has_pyav", [True, False])
def test_the_video_shows_less_glare_on_the_right(tmp_path, monkeypatch, has_pyav):
    monkeypatch.setenv("PDPRIOR_CAM_HOME", str(tmp_path / "new"))
    monkeypatch.setattr(demo_video, "FRAME_COUNT", 8)
    monkeypatch.setattr(demo_video, "find_spec", lambda name: has_pyav)
    with av.open(demo_video.write_demo_video()) as video:
        frames = [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]
    before, after = np.hsplit(frames[-1][:-60].astype(int), 2)
    assert len(frames) == 8
    assert (before - after > 15).sum() > 500 > (after - before > 15).sum()
