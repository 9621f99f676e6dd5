"""Shipped in the bundle: stops every process that runs from it, before its files are deleted.

The exit status is `EXIT_WAS_RUNNING` if there were any, so that an upgrade can restart the app.
"""

import contextlib
import os
import sys
from pathlib import Path

import psutil

BUNDLE = Path(__file__).parent  # not sys.prefix, which is one snapshot in the .deb
EXIT_WAS_RUNNING = 10
SHUTDOWN_TIMEOUT_S = 10


def is_bundle_process(process: psutil.Process) -> bool:
    """Compare argv[0], which the launchers make absolute: `exe()` does not work under wine."""
    with contextlib.suppress(psutil.Error, OSError, IndexError):
        return Path(process.cmdline()[0]).is_relative_to(BUNDLE) and process.pid != os.getpid()
    return False


def main() -> int:
    processes = list(filter(is_bundle_process, psutil.process_iter()))
    pids = {process.pid for process in processes}
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            # Only parents: the output process then sends a blank frame and exits by itself.
            if process.ppid() not in pids:
                process.terminate()
    _, remaining = psutil.wait_procs(processes, timeout=SHUTDOWN_TIMEOUT_S)
    for process in remaining:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(remaining, timeout=SHUTDOWN_TIMEOUT_S)
    return EXIT_WAS_RUNNING if processes else 0


if __name__ == "__main__":
    sys.exit(main())
