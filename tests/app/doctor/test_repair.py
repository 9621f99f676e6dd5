"""The repair through polkit, against a fake pkexec with the exit statuses of pkexec(1)."""

import sys

import pytest

from capture.frame import InputError

repair = pytest.importorskip("app.doctor.linux.repair")


@pytest.fixture
def install_pkexec(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(repair, "needs_user_entries", lambda: True)

    def write_script(body):
        (tmp_path / "pkexec").write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "pkexec").chmod(0o755)

    return write_script


def test_only_the_system_setup_runs_as_root(install_pkexec, tmp_path):
    install_pkexec('echo "$@" >"$0.arguments"')
    repair.repair_with_polkit()
    assert (tmp_path / "pkexec.arguments").read_text() == (
        f"--disable-internal-agent {sys.executable} -IB -m app.doctor.linux.setup install\n"
    )
    assert (tmp_path / "data/applications/pdprior-cam.desktop").exists()


@pytest.mark.parametrize(
    ("script", "expected_message"),
    [
        (None, "pkexec is not installed: run `pdprior-cam doctor --fix`"),
        ("exit 126", "nothing was changed"),
        ("exit 127", "did not authorize.*in a terminal"),
        ("echo modprobe failed >&2; exit 1", "^modprobe failed$"),
        ("exit 1", "The setup failed"),
    ],
)
def test_failure_gives_its_cause_and_adds_no_entries(
    install_pkexec, tmp_path, script, expected_message
):
    if script:
        install_pkexec(script)
    with pytest.raises(InputError, match=expected_message):
        repair.repair_with_polkit()
    assert not (tmp_path / "data").exists()
