import os
from pathlib import Path

import pytest
from hypothesis import settings

from app import display

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# No test may see the lock of the developer's own screen.
os.environ["DBUS_SESSION_BUS_ADDRESS"] = os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = "disabled:"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

QT_ERROR_MESSAGE = display.check_display()
pytest_plugins = [] if QT_ERROR_MESSAGE else ["pytestqt.plugin"]
collect_ignore = ["ui"] if QT_ERROR_MESSAGE else []


def pytest_terminal_summary(terminalreporter):
    if QT_ERROR_MESSAGE:
        terminalreporter.write_line(f"tests/ui was not collected. {QT_ERROR_MESSAGE}", yellow=True)


@pytest.fixture(scope="session")
def shared_data():
    """Real frames. They are beside the checkout because they cannot be published."""
    data_directory = Path(__file__).parents[2] / "shared" / "data"
    if not data_directory.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return data_directory


@pytest.fixture(autouse=True)
def isolated_home_directory(tmp_path_factory, monkeypatch):
    """Isolates each test from the user's settings, log and running app."""
    monkeypatch.setenv("PDPRIOR_CAM_HOME", str(tmp_path_factory.mktemp("home")))
