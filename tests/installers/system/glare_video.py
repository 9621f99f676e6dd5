"""A short H.264 video of a simulated webcam, whose glare only the learned prior can remove."""

import av
import numpy as np

from capture.frame import FPS, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES

FRAME_COUNT = 6


class GlareVideo:
    def __init__(self, path):
        self.path = path
        camera = Camera(Sensor.ORDINARY)
        self._frames = list(film(SCENES["screen"], FRAME_COUNT, camera))
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", FPS, options={"crf": "12"})
            stream.cctx.width, stream.cctx.height = camera.size_wh
            for simulated in self._frames:
                frame = av.VideoFrame.from_ndarray(simulated.frame.pixels, "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())

    def assert_glare_is_reduced(self, processed_path):
        assert self.measure_lens_error(processed_path) < 0.7 * self.measure_lens_error(self.path)

    def measure_lens_error(self, path):
        """Return the mean absolute difference from the ground truth in the lenses, in levels."""
        with av.open(path) as container:
            assert container.streams.video[0].codec_context.name == "h264"
            images = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        return np.mean(
            [
                np.abs(image.astype(int) - simulated.truth)[simulated.lenses].mean()
                for image, simulated in zip(images, self._frames, strict=True)
            ]
        )
