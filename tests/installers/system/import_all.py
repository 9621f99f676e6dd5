"""Run by a bundle's Python: imports every module, loads every model, and prints mapped files."""

import importlib
import pkgutil
import sys
from importlib.resources import files

import psutil
from ai_edge_litert.interpreter import Interpreter
from PySide6.QtWidgets import QApplication

from capture.frame import InputError

OPTIONAL_MODULES = {"fcntl" if sys.platform == "win32" else "winreg"}


def import_recursively(name):
    try:
        module = importlib.import_module(name)
    except InputError as error:
        assert "pip install" in str(error)  # the module needs an extra
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL_MODULES:
            raise
    else:
        for submodule in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
            import_recursively(submodule.name)


for package in ("app", "capture", "pdprior", "pipeline", "ui"):
    import_recursively(package)
for path in files("pipeline").rglob("*.tflite"):
    Interpreter(model_path=str(path)).allocate_tensors()
application = QApplication()
if sys.platform == "linux":
    print(*(region.path for region in psutil.Process().memory_maps()), sep="\n")
