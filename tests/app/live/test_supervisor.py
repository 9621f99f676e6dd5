"""The supervisor with real processes, and a fake clock for its timeouts."""

import multiprocessing
import os
import signal
from types import SimpleNamespace

import pytest

from app.live.subprocess_tasks import SubprocessTask, iterate_job_results
from app.live.supervisor import HEALTHY_MESSAGE_COUNT, WorkerFailure, WorkerSupervisor
from tests.support.waiting import wait_until

TIMEOUT_S = 10.0
RESTART_INTERVAL_S = 1.0


def echo_messages(pipe):
    """Worker: raise each exception that it receives, and echo all other messages."""
    while pipe.is_open:
        for message in pipe.receive_messages(timeout_s=None):
            if isinstance(message, Exception):
                raise message
            pipe.send_message(message)


def send_values(pipe, *values):
    for value in values:
        pipe.send_message(value)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=0.0)
    monkeypatch.setattr("app.live.supervisor.time", SimpleNamespace(monotonic=lambda: clock.now_s))
    return clock


@pytest.fixture
def supervisor(clock):
    supervisor = WorkerSupervisor("echo", echo_messages, RESTART_INTERVAL_S)
    supervisor.start(startup_timeout_s=TIMEOUT_S)
    yield supervisor
    for reaper in supervisor.stop():
        reaper.join()
    assert "echo" not in [process.name for process in multiprocessing.active_children()]


def assert_hang_detected_after(timeout_s, supervisor, clock):
    clock.now_s += timeout_s
    assert supervisor.detect_failure() is None
    clock.now_s += 1
    assert supervisor.detect_failure() is WorkerFailure.HUNG
    supervisor.start(startup_timeout_s=TIMEOUT_S)


def exchange_messages(supervisor, count):
    for index in range(count):
        supervisor.send_message(index)
        assert wait_until(supervisor.receive_messages) == [index]


def test_timeout_doubles_after_each_hang_and_resets_once_worker_is_healthy(supervisor, clock):
    assert_hang_detected_after(TIMEOUT_S, supervisor, clock)
    exchange_messages(supervisor, HEALTHY_MESSAGE_COUNT - 1)
    assert_hang_detected_after(2 * TIMEOUT_S, supervisor, clock)
    assert_hang_detected_after(4 * TIMEOUT_S, supervisor, clock)
    exchange_messages(supervisor, HEALTHY_MESSAGE_COUNT)
    assert_hang_detected_after(TIMEOUT_S, supervisor, clock)


def test_worker_waiting_for_reply_is_not_hung(supervisor, clock):
    clock.now_s += 10 * TIMEOUT_S
    assert supervisor.detect_failure(expects_heartbeat=False) is None
    supervisor.restart_heartbeat_timer()
    assert supervisor.detect_failure() is None


def test_sending_to_worker_is_not_a_heartbeat(supervisor, clock):
    clock.now_s += TIMEOUT_S + 1
    supervisor.send_message("request")
    assert supervisor.detect_failure() is WorkerFailure.HUNG


def test_sigint_does_not_stop_worker_that_is_starting(supervisor):
    (process,) = (child for child in multiprocessing.active_children() if child.name == "echo")
    os.kill(process.pid, signal.SIGINT)
    exchange_messages(supervisor, 1)


def test_crash_is_logged_and_restart_is_rate_limited(supervisor, clock, caplog):
    supervisor.send_message(ZeroDivisionError())
    failure = wait_until(lambda: supervisor.receive_messages() or supervisor.detect_failure())
    assert failure is WorkerFailure.EXITED
    assert "ZeroDivisionError" in caplog.text
    assert not supervisor.can_start
    clock.now_s += RESTART_INTERVAL_S
    assert supervisor.can_start


def test_job_results_are_yielded_until_job_exits():
    assert list(iterate_job_results(send_values, 1, 2, 3)) == [1, 2, 3]


def test_task_passes_results_to_callback():
    results = []
    task = SubprocessTask(send_values, results.append)
    task.request_run("first", "second")
    wait_until(lambda: task.poll_worker() or len(results) == 2)
    for reaper in task.stop():
        reaper.join()
    assert results == ["first", "second"]
