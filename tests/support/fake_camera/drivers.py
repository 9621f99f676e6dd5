"""Select the driver through which the app accesses the fake camera."""

import atexit
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from unittest import mock

from tests.support.fake_camera.isolation import drop_privileges, isolate_network


@contextmanager
def isolate_with_driver(library, user):
    """Combine `isolate_network` and `use_driver`. `user` is "root", or "user" for unprivileged."""
    switch_user = {"root": nullcontext, "user": drop_privileges}[user]
    with isolate_network(), use_driver(library) as failure_directory, switch_user():
        assert (os.geteuid() == 0) == (user == "root")
        yield failure_directory


@contextmanager
def use_driver(name):
    """Make the fake GenTL producer available ("gentl"), or only libaravis ("aravis").

    Yields a directory. A file named `crash` or `hang` in it triggers that failure in the producer,
    once.
    """
    directory = {"gentl": _build_producer, "aravis": str}[name]()
    with tempfile.TemporaryDirectory() as failure_directory:
        Path(failure_directory).chmod(0o777)
        variables = {
            "GENICAM_GENTL64_PATH": str(directory),
            "FAKE_PRODUCER_FAILURE_DIRECTORY": failure_directory,
        }
        with mock.patch.dict(os.environ, variables):
            yield Path(failure_directory)


@cache
def _build_producer():
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "gio-2.0"], text=True)
    flags += (
        " -I/usr/include/aravis-0.8 -laravis-0.8"  # its own .pc needs more than Debian installs
    )
    source, producer = Path(__file__).with_name("producer.c"), directory / "fake.cti"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", producer, *flags.split()], check=True)
    for path in (directory, producer):
        path.chmod(0o755)
    return directory
