from types import SimpleNamespace
from unittest import mock

from app.session import monitor


def run_polls(session_monitor, count):
    session_monitor.run(SimpleNamespace(wait=mock.Mock(side_effect=[False] * count + [True])))


def test_lock_is_queried_only_while_camera_is_on_or_screen_is_locked(monkeypatch):
    query = mock.Mock(side_effect=[True, True, False])
    monkeypatch.setattr(monitor, "is_screen_locked", query)
    session_monitor = monitor.SessionMonitor(mock.Mock(side_effect=[False, True, False]))
    run_polls(session_monitor, 3)
    assert session_monitor.poll_away()
    run_polls(session_monitor, 2)
    assert (session_monitor.poll_away(), query.call_count) == (False, 3)


def test_sleep_is_reported_once_even_if_lock_query_fails(monkeypatch, caplog):
    monkeypatch.setattr(monitor, "is_screen_locked", lambda: 1 / 0)
    session_monitor = monitor.SessionMonitor(lambda: True)
    clock_s = monitor.read_sleep_clock_s()
    monkeypatch.setattr(monitor, "read_sleep_clock_s", lambda: clock_s + 60)
    run_polls(session_monitor, 2)
    assert [session_monitor.poll_away(), session_monitor.poll_away()] == [True, False]
    assert caplog.text.count("ZeroDivisionError") == 1
