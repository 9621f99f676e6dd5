"""One-shot jobs that run in a subprocess, so that their crashes and memory stay out of the app."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from multiprocessing.connection import wait
from typing import Any

from app.live.ipc import MessagePipe
from app.live.supervisor import WorkerSupervisor
from capture.frame import CameraInfo
from capture.sources import SourceSpec, list_cameras, open_source
from pipeline.options import Options, Prior

TASK_TIMEOUT_S = 60.0  # the longest interval between two results
POLL_INTERVAL_S = 0.05
MAX_PROFILING_FRAMES = 120  # profiling ends sooner, unless glare removal fails


class SubprocessTask[Value]:
    """Runs `job(pipe, *args)` on request, and passes each message that it sends to `on_result`."""

    def __init__(self, job: Callable[..., None], on_result: Callable[[Value], None]) -> None:
        self._job, self._on_result = job, on_result
        self._requested_args: tuple[object, ...] | None = None
        self._supervisor: WorkerSupervisor | None = None

    def request_run(self, *args: object) -> None:
        """Thread-safe. A run that is in progress also satisfies this request."""
        self._requested_args = args

    def poll_worker(self) -> None:
        args, self._requested_args = self._requested_args, None
        if args is not None and self._supervisor is None:
            self._supervisor = _start_job(self._job, *args)
        if self._supervisor:
            results: list[Any] = self._supervisor.receive_messages()
            for result in results:
                self._on_result(result)
            if self._supervisor.detect_failure():
                self._supervisor = None

    def stop(self) -> list[threading.Thread]:
        return self._supervisor.stop(timeout_s=0) if self._supervisor else []


def iterate_job_results(job: Callable[..., None], *args: object) -> Iterator[Any]:
    """Run `job(pipe, *args)` in a subprocess, and yield its messages until it exits or hangs."""
    supervisor = _start_job(job, *args)
    try:
        while not supervisor.detect_failure():
            wait(supervisor.connections, POLL_INTERVAL_S)
            yield from supervisor.receive_messages()
    finally:
        for reaper in supervisor.stop(timeout_s=0):
            reaper.join()


def discover_cameras(pipe: MessagePipe, output_name: str) -> None:
    """Job: send a tuple of the connected cameras, without the virtual camera `output_name`."""
    cameras = list_cameras(output_name)
    pipe.send_message(tuple(CameraInfo(d.id, d.name, d.polarization) for d in cameras))


def profile_presets(
    pipe: MessagePipe, size_wh: tuple[int, int], prior: Prior = Options.prior
) -> None:
    """Job: time the live presets on the demo, and send `{preset: ms}` after each frame."""
    from app.live.processing.adaptive_pipeline import AdaptivePipeline

    pipeline, options = AdaptivePipeline(), Options(size_wh=size_wh, prior=prior)
    with closing(open_source(SourceSpec("demo"))) as demo:
        for _ in range(MAX_PROFILING_FRAMES):
            pipeline.process_frame(demo.read(), options, step_down=False, profile_presets=True)
            pipe.send_message(pipeline.profiler.frame_time_ms)
            if not pipeline.profiler.next_unmeasured:
                return


def _start_job(job: Callable[..., None], *args: object) -> WorkerSupervisor:
    supervisor = WorkerSupervisor(job.__name__, job)
    supervisor.start(*args, startup_timeout_s=TASK_TIMEOUT_S)
    return supervisor
