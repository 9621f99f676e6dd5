"""Fakes of `cv2.VideoCapture` that behave as OpenCV 5's backends do, on a simulated clock.

Each grants the nearest supported size and returns blue frames. `state` is `fake_devices`.
"""

import cv2
import numpy as np

WIDTH, HEIGHT, FPS = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS


class V4l2Capture:
    """cap_v4l.cpp: `grab` waits for a frame, and fails at once if the device is busy or gone."""

    timeout_s = 3

    def __init__(self, state):
        self._state, self._index = state, None
        self._properties, self._fps = {WIDTH: 640, HEIGHT: 480}, 30

    def open(self, index, backend):
        self._index = index
        self._first_frame_s = self._state.now_s + self._state.first_frame_delay_s
        self._state.opened.append(index)
        return True

    def isOpened(self):
        return self._index is not None

    def set(self, name, value):
        self._properties[name] = value
        requested_fps = value if name == FPS else self._fps
        self._fps = min(requested_fps, self._state.modes[self._get_size_wh()])

    def get(self, name):
        return dict(zip((WIDTH, HEIGHT), self._get_size_wh(), strict=True)).get(name, self._fps)

    def grab(self):
        return self._is_connected() and self._wait_for_frame()

    def retrieve(self):
        self._state.corrupt_count -= 1
        if self._state.corrupt_count >= 0:
            return False, None
        return True, np.full((*self._get_size_wh()[::-1], 3), (255, 0, 0), np.uint8)

    def release(self):
        if self.isOpened():
            self._state.opened.remove(self._index)
        self._index = None

    def _get_size_wh(self):
        requested_wh = self._properties[WIDTH], self._properties[HEIGHT]
        return min(
            self._state.modes, key=lambda size: np.abs(np.subtract(size, requested_wh)).sum()
        )

    def _is_connected(self):
        self._state.frames -= 1
        return self._state.frames >= 0 and self._index not in self._state.busy

    def _wait_for_frame(self):
        interval_s = 1 / (self._state.modes[self._get_size_wh()] or 30)
        wait_s = max(self._first_frame_s - self._state.now_s, interval_s)
        self._state.now_s += min(wait_s, self.timeout_s)
        return wait_s <= self.timeout_s


class AvFoundationCapture(V4l2Capture):
    """cap_avfoundation_mac.mm: `grab` waits for one second."""

    timeout_s = 1


class DirectShowCapture(V4l2Capture):
    """cap_dshow.cpp: only `retrieve` waits, and `get` returns the requested frame rate.

    `open` takes the size and the format. It builds the graph, and so does each `set`.
    """

    timeout_s = 1

    def open(self, index, backend, parameters=()):
        self.release()
        self._state.graph_count += 1
        self._properties = {WIDTH: 640, HEIGHT: 480}
        self._properties |= dict(zip(parameters[::2], parameters[1::2], strict=True))
        return index not in self._state.busy and super().open(index, backend)

    def set(self, name, value):
        self._state.graph_count += name != WIDTH  # the width takes effect with the height
        self._properties[name] = value

    def get(self, name):
        return self._properties.get(FPS, 0) if name == FPS else super().get(name)

    def grab(self):
        return self._is_connected()

    def retrieve(self):
        return super().retrieve() if self._wait_for_frame() else (False, None)


CAPTURE_CLASSES = {
    cv2.CAP_V4L2: V4l2Capture,
    cv2.CAP_AVFOUNDATION: AvFoundationCapture,
    cv2.CAP_DSHOW: DirectShowCapture,
}
