"""The registry logic, on a fake `winreg` so that the tests run on any operating system."""

import runpy
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from app import autostart

COMMAND = [r"C:\Program Files\PDPrior Cam\pythonw.exe", "--background"]
RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
STARTUP_APPROVED_KEY = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"


class FakeRegistry(dict):
    def __missing__(self, key):
        raise FileNotFoundError(key)


@pytest.fixture
def registry():
    return FakeRegistry()


@pytest.fixture
def entry(registry, monkeypatch):
    winreg = SimpleNamespace(
        HKEY_CURRENT_USER="user",
        HKEY_LOCAL_MACHINE="machine",
        REG_SZ=1,
        REG_BINARY=3,
        OpenKey=lambda *key: nullcontext(key),
        CreateKey=lambda *key: nullcontext(key),
        QueryValueEx=lambda key, name: (registry[key], None),
        SetValueEx=lambda key, name, _, value_type, value: registry.update({key: value}),
        DeleteValue=lambda key, name: registry[key] and registry.pop(key),
    )
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "winreg", winreg)
        patch.setattr(sys, "platform", "win32")
        return runpy.run_module(f"{autostart.__name__}.windows")["RunKey"](COMMAND)


def test_source_install_defaults_to_disabled_and_disabling_removes_entry(entry, registry):
    assert not entry.enabled
    entry.enabled = True
    assert entry.enabled
    assert registry == {("user", RUN_KEY): f'"{COMMAND[0]}" --background'}
    entry.enabled = False
    assert not registry


def test_user_flag_disables_machine_entry(entry, registry):
    registry["machine", RUN_KEY] = "installed"
    assert entry.enabled
    entry.enabled = False
    assert not entry.enabled
    entry.enabled = True
    assert registry == {("machine", RUN_KEY): "installed"}


@pytest.mark.parametrize(("flag", "enabled"), [(2, True), (3, False), (6, True), (7, False)])
def test_odd_startup_approved_flag_disables_entry(entry, registry, flag, enabled):
    entry.enabled = True
    registry["user", STARTUP_APPROVED_KEY] = bytes([flag, *[0] * 11])
    assert entry.enabled == enabled
