"""The `Source` implementation for files and directories."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capture.files.clip import ClipFrame, InputOverrides
from capture.files.reader import open_clip
from capture.frame import Box, Encoding, Frame, InputError, Layout, Sensor, SourceError

MAX_FRAME_INTERVAL_S = 0.5  # a longer gap between frames would be treated as a stalled camera


class FileSource:
    """Plays the input in a loop, at the rate of its timestamps."""

    def __init__(
        self,
        path: Path,
        sensor: Sensor | None = None,
        encoding: Encoding | None = None,
        layout: Layout | None = None,
    ) -> None:
        self.name = path.absolute().name
        with _translate_errors():
            self._clip = open_clip(path, InputOverrides(sensor, encoding, layout))
        self.files = self._clip.files
        self._frames: Iterator[ClipFrame] = iter(())
        self._file_time_s = 0.0
        self._deadline_s = 0.0

    def read(self) -> Frame:
        with _translate_errors():
            if clip_frame := next(self._frames, None):
                gap_s = clip_frame.frame.time_s - self._file_time_s
            else:
                self._frames = self._clip.read_frames()
                clip_frame, gap_s = next(self._frames), 1 / self._clip.fps
        self._file_time_s = clip_frame.frame.time_s
        now_s = time.monotonic()
        # No catch-up burst after a delay.
        self._deadline_s = max(self._deadline_s + min(gap_s, MAX_FRAME_INTERVAL_S), now_s)
        time.sleep(self._deadline_s - now_s)
        return dataclasses.replace(clip_frame.frame, time_s=time.monotonic())

    def set_metering_region(self, face: Box | None) -> None:
        """Do nothing: a file's exposure is fixed."""

    def close(self) -> None:
        self._frames = iter(())


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SourceError(str(error)) from error
