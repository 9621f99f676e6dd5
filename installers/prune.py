"""Deletes the files that the app never loads from a bundle. Globs are separated by spaces."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from installers.project import TargetSystem

PREFIX_PATTERNS = (
    "include share man libs Library Scripts Tools compiler_compat *-conda* lib/pkgconfig"
    " DLLs/instrumented lib/*.a lib/python3.1 **/*.pdb **/__pycache__"
)
STDLIB_PATTERNS = (
    "config-* curses dbm ensurepip idlelib pydoc_data sqlite3 test tkinter turtle* venv ssl.py"
)
# `platform` works without _wmi, whose first query aborts the process under wine 8.
EXTENSION_PREFIXES = (
    "_ctypes_test _curses _dbm _gdbm _hashlib _sqlite3 _ssl _test _tkinter _wmi _zstd readline"
)
SITE_PACKAGES_PATTERNS = (
    "bin .lock **/*.pyi numpy/**/tests numpy/**/*.a numpy/**/*.lib numpy/_core/include numpy/f2py"
    " numpy/distutils numpy/random/_examples psutil/tests PyObjCTest **/*.dSYM shiboken6/include"
    " ai_edge_litert/aot ai_edge_litert/tools ai_edge_litert/vendors ai_edge_litert/*Accelerator*"
    " ai_edge_litert/dx*.dll"
)

QT_MODULES = "Core|Gui|Widgets|Svg|DBus"
QT_PLUGIN_LIBRARIES = (
    "OpenGL|XcbQpa|WaylandClient|WlShellIntegration"  # the Linux plugins load these
)
QT_PLUGINS = (
    "platforms/.*q(xcb|wayland|offscreen|windows|cocoa).* platformthemes/.* styles/.*"
    " platforminputcontexts/.*(compose|ibus).* (iconengines|imageformats)/.*q(svg|ico).*"
    " wayland-(decoration-client|shell-integration)/.*"
)
QT_KEEP_PATTERN = re.compile(
    "|".join(
        (
            r"_[^/]*\.py|support/.*|(lib)?pyside6\.abi3[^/]*|(msvcp|vcruntime|concrt)[^/]*\.dll",
            rf"Qt({QT_MODULES})(\.abi3\.so|\.pyd)",
            rf"(Qt/lib/)?(libQt6|Qt6|Qt)({QT_MODULES}|{QT_PLUGIN_LIBRARIES})\.(so\.6|dll|framework/.*)",
            r"Qt/lib/libicu.*",
            rf"(Qt/)?plugins/({'|'.join(QT_PLUGINS.split())})",
        )
    )
)


def prune_bundle(system: TargetSystem, bundle: Path) -> None:
    stdlib, site_packages = bundle / system.stdlib_path, bundle / system.site_packages_path
    for directory, patterns in (
        (bundle, PREFIX_PATTERNS),
        (stdlib, STDLIB_PATTERNS),
        (site_packages, SITE_PACKAGES_PATTERNS),
    ):
        for pattern in patterns.split():
            delete_paths(directory.glob(pattern))
    delete_paths(path for path in bundle.glob("bin/*") if path != bundle / system.python_path)
    for name in EXTENSION_PREFIXES.split():
        delete_paths((*stdlib.glob(f"lib-dynload/{name}*"), *bundle.glob(f"DLLs/{name}*")))
    delete_unmatched_files(site_packages / "PySide6", QT_KEEP_PATTERN)


def delete_unmatched_files(directory: Path, keep_pattern: re.Pattern[str]) -> None:
    """Delete files whose relative path does not match `keep_pattern`, and empty directories."""
    for path in sorted(directory.rglob("*"), reverse=True):  # children before their parent
        if path.is_dir():
            if not any(path.iterdir()):
                path.rmdir()
        elif not keep_pattern.fullmatch(path.relative_to(directory).as_posix()):
            path.unlink()


def delete_paths(paths: Iterable[Path]) -> None:
    for path in sorted(paths, reverse=True):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
