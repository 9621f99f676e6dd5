"""The window's file jobs. Each has a low-priority process, so that it does not slow a call.

The worker sends dictionaries of changed `FileJobStatus` fields, and receives `Command` values.
"""

import dataclasses
import math
import sys
import threading
import time
from enum import Enum, auto
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.commands.terminal import handle_termination
from app.live.ipc import MessagePipe
from app.live.supervisor import WorkerSupervisor
from capture.files.clip import Clip, ClipFrame, InputOverrides
from capture.frame import Image, InputError
from pipeline.options import Options, Preset
from ui.contract import Preview
from ui.services import FileJobStatus

if TYPE_CHECKING:
    from pipeline.result import Result

POLL_INTERVAL_S = 0.1
CANCEL_TIMEOUT_S = 20.0  # for the worker to delete its partial output, after which it is killed
MAX_PREVIEW_SIDE_PX = 2048
MAX_PLAYBACK_INTERVAL_S = 1.0  # a longer gap between two timestamps plays as this long
NICENESS = 10
WORKER_FAILED_MESSAGE = "The file could not be processed: press Show log in the main window."


class Command(Enum):
    PAUSE = auto()
    RESUME = auto()
    CANCEL = auto()


class FileConverter:
    """A `ui.services.FileService`."""

    def list_input_suffixes(self) -> list[str]:
        from capture.files.formats import VIDEO_SUFFIXES, images

        return sorted({*images.SUFFIXES, *VIDEO_SUFFIXES})

    def start_job(
        self, input_path: Path, output_path: Path | None, strength: float
    ) -> SubprocessFileJob:
        return SubprocessFileJob(input_path, output_path, Options(Preset.BEST, strength, None))

    def save_image(self, image: Image, path: Path) -> None:
        from app.export.images import open_image_writer

        with open_image_writer(path, (), keeps_metadata=False) as write_frame:
            write_frame(image)


class SubprocessFileJob:
    """A `ui.services.FileJob`. A thread receives the frames, since reading one can block."""

    def __init__(self, input_path: Path, output_path: Path | None, options: Options) -> None:
        self.status = FileJobStatus()
        self._cancel_timeout_s = CANCEL_TIMEOUT_S if output_path else 0.0
        self._deadline_s = math.inf
        self._supervisor = WorkerSupervisor("file", run_file_worker)
        self._supervisor.start(input_path, output_path, options, startup_timeout_s=math.inf)
        threading.Thread(target=self._receive_status, name="file job").start()

    def set_paused(self, is_paused: bool) -> None:
        self._supervisor.send_message(Command.PAUSE if is_paused else Command.RESUME)

    def cancel(self) -> None:
        if self._deadline_s == math.inf:
            self._deadline_s = time.monotonic() + self._cancel_timeout_s
            self._supervisor.send_message(Command.CANCEL)

    def _receive_status(self) -> None:
        while time.monotonic() < self._deadline_s and not self._supervisor.detect_failure():
            if not threading.main_thread().is_alive():  # the interpreter is waiting to exit
                self.cancel()
            wait(self._supervisor.connections, POLL_INTERVAL_S)
            messages: list[Any] = self._supervisor.receive_messages()
            for changes in messages:
                self.status = dataclasses.replace(self.status, **changes)
        self._supervisor.stop(timeout_s=0)
        status = self.status
        has_outcome = status.is_complete or status.error_message or self._deadline_s < math.inf
        error_message = status.error_message if has_outcome else WORKER_FAILED_MESSAGE
        self.status = dataclasses.replace(status, is_finished=True, error_message=error_message)


def run_file_worker(
    pipe: MessagePipe, input_path: Path, output_path: Path | None, options: Options
) -> None:
    _lower_priority()
    from app.export.conversion import ConversionCancelledError

    try:
        with handle_termination():
            if output_path is None:
                _play_file(pipe, input_path, options)
            else:
                _save_file(pipe, input_path, output_path, options)
    except InputError as error:
        pipe.send_message({"error_message": str(error)})
    except ConversionCancelledError:
        pass
    else:
        pipe.send_message({"is_complete": True})


def _save_file(pipe: MessagePipe, input_path: Path, output_path: Path, options: Options) -> None:
    from app.export.conversion import convert_file

    messages: list[str] = []
    summary = convert_file(
        input_path,
        output_path,
        options,
        report_progress=lambda done_count, total_count: pipe.send_message(
            {"done_count": done_count, "total_count": total_count}
        ),
        report_message=messages.append,
        is_cancelled=lambda: _poll_cancellation(pipe),
    )
    # The first and the last message describe the input and the output; the writer's are between.
    pipe.send_message({"notes": (*messages[1:-1], *summary.format_messages())})


def _play_file(pipe: MessagePipe, input_path: Path, options: Options) -> None:
    from app.export.conversion import ConversionCancelledError
    from app.export.processing import process_frames
    from app.export.summary import ConversionSummary
    from capture.files.reader import open_clip

    clip = open_clip(input_path, InputOverrides())
    noun = "photo" if clip.frame_count == 1 else "frame"
    summary = ConversionSummary(options, InputOverrides(), noun)
    pipe.send_message(
        {
            "description": clip.description,
            "total_count": clip.frame_count,
            "output_suffixes": _list_output_suffixes(clip, input_path),
        }
    )
    start_s = -math.inf  # the monotonic time of timestamp 0, as of the last frame

    def send_preview(clip_frame: ClipFrame, result: Result) -> None:
        nonlocal start_s
        delay_s = start_s + clip_frame.frame.time_s - time.monotonic()
        time.sleep(min(max(delay_s, 0), MAX_PLAYBACK_INTERVAL_S))
        start_s = time.monotonic() - clip_frame.frame.time_s
        summary.record_frame(clip_frame.frame, result)
        preview = _create_preview(summary.frame_count, result)
        pipe.send_message({"done_count": summary.frame_count, "preview": preview})
        if summary.frame_count != clip.frame_count and _poll_cancellation(pipe):
            raise ConversionCancelledError

    process_frames(clip.read_frames(), dataclasses.replace(options, before=True), send_preview)
    pipe.send_message({"notes": (*clip.notes, *summary.format_messages())})


def _poll_cancellation(pipe: MessagePipe) -> bool:
    """Return whether the job is cancelled. This blocks while the job is paused."""
    commands = pipe.receive_messages()
    while pipe.is_open and Command.CANCEL not in commands and commands[-1:] == [Command.PAUSE]:
        commands = pipe.receive_messages(timeout_s=None)
    return Command.CANCEL in commands or not pipe.is_open


def _create_preview(frame_index: int, result: Result) -> Preview:
    """Return `result` as a `Preview` with sides of at most `MAX_PREVIEW_SIDE_PX`."""
    import cv2

    from pipeline.imaging import affine

    assert result.before is not None
    scale = min(1, MAX_PREVIEW_SIDE_PX / max(result.image.shape))
    size_wh = [max(1, round(scale * side)) for side in result.image.shape[1::-1]]
    before, after = (
        cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA)
        for image in (result.before, result.image)
    )
    head, to_preview = result.head_to_image, affine.create_similarity(scale, 0, 0, 0)
    return Preview(frame_index, before, after, None if head is None else to_preview @ head)


def _list_output_suffixes(clip: Clip, input_path: Path) -> tuple[str, ...]:
    """Return the suffixes that can hold `clip`. The input's own is first, if it is one of them."""
    from app.export.output import VIDEO_SUFFIXES
    from capture.files.formats.images import FORMATS_BY_SUFFIX

    suffixes = (".jpg", *FORMATS_BY_SUFFIX) if clip.frame_count == 1 else VIDEO_SUFFIXES
    input_suffix = input_path.suffix.lower()
    return tuple(sorted(dict.fromkeys(suffixes), key=lambda suffix: suffix != input_suffix))


def _lower_priority() -> None:
    import psutil

    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        psutil.Process().nice(max(NICENESS, psutil.Process().nice()))
