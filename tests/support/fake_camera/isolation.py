"""Isolate discovery broadcasts in a network namespace, and drop root's privileges."""

import ctypes
import os
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

CLONE_NEWNS, CLONE_NEWNET = 0x00020000, 0x40000000
NOBODY = 65534
CHECKOUT = Path(__file__).parents[3]


def is_loopback_only():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@contextmanager
def isolate_network():
    """Move this thread, and the processes that it starts, into a loopback-only namespace."""
    with Path("/proc/thread-self/ns/net").open() as original_namespace:
        _call_libc("unshare", CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            assert is_loopback_only()
            yield
        finally:
            _call_libc("setns", original_namespace.fileno(), CLONE_NEWNET)


@contextmanager
def drop_privileges():
    """Run as `nobody`, with no capabilities. Child processes cannot regain root."""
    groups = os.getgroups()
    with _expose_python_directories():
        os.setgroups([])
        os.setresgid(NOBODY, NOBODY, 0)
        os.setresuid(NOBODY, NOBODY, 0)
        try:
            yield
        finally:
            os.setresuid(0, 0, 0)
            os.setresgid(0, 0, 0)
            os.setgroups(groups)


@contextmanager
def _expose_python_directories():
    """Bind-mount Python and the checkout privately, if a parent such as /root denies access."""
    _call_libc("unshare", CLONE_NEWNS)
    _run_mount("--make-rprivate", "/")
    directories = {Path(directory) for directory in (sys.base_prefix, sys.prefix, CHECKOUT)}
    needed = sorted(directories | {directory.resolve() for directory in directories})  # symlinks
    with ExitStack() as cleanup:
        for parent in set(map(_find_inaccessible_parent, needed)) - {None}:
            staging_directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            _run_mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", staging_directory)
            for directory in needed:
                if directory.is_relative_to(parent):
                    mount_point = staging_directory / directory.relative_to(parent)
                    _run_mount("--mkdir", "--bind", directory, mount_point)
            _run_mount("--move", staging_directory, parent)
            cleanup.callback(subprocess.run, ["umount", "--lazy", parent], check=True)
        yield


def _find_inaccessible_parent(directory):
    inaccessible = (p for p in reversed(directory.parents) if not p.stat().st_mode & stat.S_IXOTH)
    return next(inaccessible, None)


def _run_mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def _call_libc(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function} failed: the fake camera needs root")
