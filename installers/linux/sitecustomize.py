"""Shipped in the .deb: makes worker processes use their parent's snapshot (see manage-snapshots).

`sys.executable` stays the symlink bin/python3, which autostart entries record and upgrades change.
"""

import multiprocessing
import sys

multiprocessing.set_executable(f"{sys.prefix}/bin/python3.{sys.version_info.minor}")
