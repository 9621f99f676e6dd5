"""Detects the `paper` extra (torch and diffusers), and gives the command that installs it."""

import sys
from importlib.util import find_spec
from pathlib import Path

import app

_PYTHON_COMMAND = "py" if sys.platform == "win32" else "python3"
INSTALL_HINT = (
    f"The paper preset needs torch and diffusers. Run `{_PYTHON_COMMAND} launch.py --with-paper` "
    "once, or for a pip install, add the `paper` extra."
)


def is_installed() -> bool:
    return bool(find_spec("torch") and find_spec("diffusers"))


def is_installable() -> bool:
    """Return True for a checkout or a pip install, and False for an installer's bundle.

    pip and uv write an INSTALLER file. A bundle has none, because its wheel is only unpacked.
    """
    root = Path(app.__file__).parents[1]
    return (root / "launch.py").is_file() or any(root.glob("pdprior_cam-*.dist-info/INSTALLER"))
