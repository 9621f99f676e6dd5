"""OBS's virtual camera, on macOS and Windows."""

import numpy as np

from app.live.output.backends import open_pyvirtualcam
from capture.cameras.virtual import OBS_NAME
from capture.frame import Image

FIX_HINT = "install OBS Studio 30 or later, then start its virtual camera once and stop it again"
# CoreVideo pads each UYVY row to 64 bytes, and pyvirtualcam leaves a padded buffer unwritten.
MACOS_WIDTH_ALIGNMENT_PX = 32


class ObsVirtualCamera:
    """Sends the centre columns of each image: a multiple of `width_alignment_px`."""

    name = OBS_NAME
    buffer_count = 3
    idle_interval_s = 1.0

    def __init__(self, size_wh: tuple[int, int], width_alignment_px: int = 1) -> None:
        self.size_wh = width, height = size_wh
        sent_width = width - width % width_alignment_px or width
        self._columns = slice((width - sent_width) // 2, (width + sent_width) // 2)
        self._camera = open_pyvirtualcam("obs", OBS_NAME, (sent_width, height), FIX_HINT)

    def has_reader(self) -> bool | None:
        """Return None: OBS's macOS extension does not expose its readers."""
        return None

    def send_frame(self, image: Image) -> None:
        self._camera.send(np.ascontiguousarray(image[:, self._columns]))

    def close(self) -> None:
        self._camera.close()
