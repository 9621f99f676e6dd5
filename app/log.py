"""The app's rotating log file. Worker processes write to it through the main process."""

import logging
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path

from app import paths

MAX_FILE_BYTES = 1_000_000
BACKUP_COUNT = 3


def get_log_path() -> Path:
    return paths.get_log_directory() / "pdprior-cam.log"


def start_file_logging() -> None:
    """Add the log file to the root logger. If it cannot be opened, warn and continue."""
    path = get_log_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            path, "a", MAX_FILE_BYTES, BACKUP_COUNT, encoding="utf-8", errors="backslashreplace"
        )
    except OSError as error:
        logging.getLogger(__name__).warning("The log file cannot be opened: %s", error)
        return
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(levelname)s %(processName)s %(name)s: %(message)s")
    )
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.INFO)


class DeduplicatingLogger:
    """Logs each (exception type, raising line) once, for errors that recur in every frame."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._logged_keys: set[object] = set()

    def log_error(self, message: str, error: BaseException) -> None:
        lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if (key := (type(error), *lines[-1:])) not in self._logged_keys:
            self._logged_keys.add(key)
            self._logger.error(message, exc_info=error)
