import shutil
import subprocess
import sys

import pytest

from app.autostart.linux import DesktopEntry

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="follows XDG's variables")

COMMAND = ["/opt/pdprior-cam/python", "--background"]


@pytest.fixture
def user_entry_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "own"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", f"{tmp_path}/absent:{tmp_path}/shared")
    return tmp_path / "own/autostart/pdprior-cam.desktop"


@pytest.fixture
def system_entry(tmp_path):
    entry = tmp_path / "shared/autostart/pdprior-cam.desktop"
    entry.parent.mkdir(parents=True)
    entry.write_text("[Desktop Entry]\nType=Application\nExec=pdprior-cam --background\n")


def test_source_install_defaults_to_disabled_and_disabling_removes_entry(user_entry_path):
    entry = DesktopEntry(COMMAND)
    assert not entry.enabled
    entry.enabled = True
    assert DesktopEntry(COMMAND).enabled
    assert 'Exec="/opt/pdprior-cam/python" "--background"\n' in user_entry_path.read_text()
    entry.enabled = False
    assert not user_entry_path.exists()


def test_user_entry_disables_system_entry(user_entry_path, system_entry):
    entry = DesktopEntry(COMMAND)
    assert entry.enabled
    entry.enabled = False
    assert not entry.enabled
    assert "Hidden=true" in user_entry_path.read_text()
    entry.enabled = True
    assert entry.enabled
    assert not user_entry_path.exists()


def test_gnome_autostart_key_disables_entry(user_entry_path, system_entry):
    user_entry_path.parent.mkdir(parents=True)
    user_entry_path.write_bytes(
        b"[Desktop Entry]\nName=Cam\xe9ra\nX-GNOME-Autostart-enabled=false\n"
    )
    assert not DesktopEntry(COMMAND).enabled


@pytest.mark.skipif(not shutil.which("gio"), reason="needs GLib's gio, which starts the entry")
@pytest.mark.parametrize("text", ["plain", "Zoë's apps", 'a "b" $HOME `c` 100%f \\n;&', "a\nb"])
def test_exec_quoting_round_trips_through_gio(user_entry_path, text):
    DesktopEntry(["/usr/bin/printf", "[%s]", text]).enabled = True
    result = subprocess.run(
        ["gio", "launch", user_entry_path], capture_output=True, text=True, check=True
    )
    assert result.stdout == f"[{text}]"
