"""The app's directories: the platform's defaults, or `PDPRIOR_CAM_HOME` for all of them."""

import os
from pathlib import Path

from platformdirs import PlatformDirs

_PLATFORM_DIRECTORIES = PlatformDirs("pdprior-cam", appauthor=False)


def get_config_directory() -> Path:
    return _apply_home_override(_PLATFORM_DIRECTORIES.user_config_path)


def get_log_directory() -> Path:
    return _apply_home_override(_PLATFORM_DIRECTORIES.user_log_path)


def get_state_directory() -> Path:
    return _apply_home_override(_PLATFORM_DIRECTORIES.user_state_path)


def _apply_home_override(default_directory: Path) -> Path:
    return Path(os.environ.get("PDPRIOR_CAM_HOME") or default_directory)
