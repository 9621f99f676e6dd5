import json
import os
import queue
from contextlib import ExitStack
from multiprocessing.connection import Client
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from app import control, paths, settings
from app.cli import main
from app.live.engine import LiveEngine
from ui.contract import Request, Settings, Status


@pytest.fixture
def served_engine():
    """An engine that is served but not started, and the queue of requests for its window."""
    engine, requests = LiveEngine({"source": "demo"}), queue.Queue()
    with control.SingleInstanceServer() as server:
        server.start_serving(engine, requests.put)
        yield engine, requests
    engine._settings_writer.flush()


def invoke_cli(*arguments):
    return CliRunner().invoke(main, arguments)


def get_address_path():
    return paths.get_state_directory() / "control" / "address.json"


@pytest.mark.parametrize("arguments", ["status", "set strength 1", "toggle", "quit"])
def test_commands_report_that_app_is_not_running(arguments):
    result = invoke_cli(*arguments.split())
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "not running" in result.output


def test_only_one_instance_is_primary_until_it_exits():
    with control.SingleInstanceServer() as first, control.SingleInstanceServer() as second:
        assert (first.has_slot, second.has_slot) == (True, False)
        stale_address = get_address_path().read_bytes()
    get_address_path().write_bytes(stale_address)
    with pytest.raises(control.NotRunningError):
        control.send_request("status")
    with control.SingleInstanceServer() as third:
        assert third.has_slot


def test_instances_without_output_block_nothing_and_are_reached_in_turn():
    with ExitStack() as primary, ExitStack() as first, ExitStack() as second:
        for stack, has_output, zoom in ((first, False, 2), (second, False, 3), (primary, True, 1)):
            server = stack.enter_context(control.SingleInstanceServer(has_output))
            engine = SimpleNamespace(settings=Settings(zoom=zoom), status=Status())
            server.start_serving(engine, lambda _, stack=stack: stack.close())
        assert control.send_request("status")["zoom"] == 1
        control.quit_instance()
        with pytest.raises(control.NotRunningError):
            control.send_request(Request.SHOW)
        assert control.send_request("status")["zoom"] == 2
        control.quit_instance()
        get_address_path().write_text(json.dumps([str(get_address_path()), "left by a kill"]))
        assert control.send_request("status")["zoom"] == 3


def test_set_and_toggle_show_in_status(served_engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my frames").mkdir()
    for arguments in (["pan-x", "-0.5"], ["preset", "best"], ["source", "my frames"]):
        assert invoke_cli("set", *arguments).exit_code == 0
    assert invoke_cli("toggle").output == "Glare removal is off.\n"
    report = json.loads(invoke_cli("status", "--json").output)
    assert (report["pan_x"], report["preset"], report["strength"]) == (-0.5, "best", 1)
    assert (report["source"], report["fps"]) == (str(tmp_path / "my frames"), 0)
    assert "switched off" in invoke_cli("status").output


def test_set_prior_is_reported_and_saved(served_engine):
    assert json.loads(invoke_cli("status", "--json").output)["prior"] == "learned"
    assert invoke_cli("set", "prior", "untrained").exit_code == 0
    assert json.loads(invoke_cli("status", "--json").output)["prior"] == "untrained"
    served_engine[0]._settings_writer.flush()
    assert "version = 1\nprior = untrained" in settings.get_settings_path().read_text()


@pytest.mark.parametrize("name", ["missing.mp4", "IMG_0001.MOV"])
def test_set_source_rejects_missing_file_and_accepts_absent_camera(served_engine, name):
    result = invoke_cli("set", "source", name)
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert name in result.output
    assert control.send_request("status")["source"] == "demo"
    for camera_name in ("Logitech C920", "Camera USB2.0", "Sonix Co.Ltd"):
        assert invoke_cli("set", "source", camera_name).exit_code == 0


@pytest.mark.parametrize("arguments", [("strength", "2"), ("self", "1")])
def test_invalid_setting_prints_one_line_error(served_engine, arguments):
    result = invoke_cli("set", *arguments)
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert arguments[0] in result.output


@pytest.mark.parametrize("window_request", Request)
def test_show_and_quit_reach_the_window(served_engine, window_request):
    control.send_request(window_request)
    assert served_engine[1].get(timeout=30) is window_request


def test_wrong_key_is_rejected_and_idle_client_does_not_block_others(served_engine):
    valid_address = get_address_path().read_text()
    address, _ = json.loads(valid_address)
    get_address_path().write_text(json.dumps([address, "another key"]))
    with pytest.raises(control.NotRunningError):
        control.send_request("toggle")
    get_address_path().write_text(valid_address)
    with Client(address):
        assert control.send_request("status")["enabled"]


@pytest.mark.skipif(os.name != "posix", reason="Windows keeps a user's whole profile private")
def test_key_file_and_socket_are_private_to_user(served_engine):
    address, _ = json.loads(get_address_path().read_text())
    for path in (
        get_address_path(),
        get_address_path().parent,
        get_address_path().parent.joinpath(address).parent,
    ):
        assert path.stat().st_mode & 0o077 == 0
