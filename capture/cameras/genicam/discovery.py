"""GenICam camera discovery across all installed drivers."""

import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from capture.cameras.genicam import aravis
from capture.cameras.genicam.device import DiscoveredCamera


def find_producers() -> list[Path]:
    """Return the paths of the usable GenTL producers."""
    return [] if get_gentl_error() else _list_cti_files()


def get_gentl_error() -> str:
    """Return why the installed producers cannot be used, or "" if they can."""
    try:
        if _list_cti_files():
            importlib.import_module("genicam.gentl")
    except ImportError as error:  # for example, on a Python built without its shared library
        return f"The camera's driver needs the genicam package, which does not load ({error})."
    return ""


def _list_cti_files() -> list[Path]:
    directories = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    files = (
        file.resolve()
        for directory in directories
        for file in sorted(Path(directory).glob("*.cti"))
    )
    return list(dict.fromkeys(files))


def has_driver() -> bool:
    return bool(find_producers()) or aravis.load_library() is not None


def discover_cameras() -> list[list[DiscoveredCamera]]:
    """Return each camera's records, one per driver: GenTL producers first, then libaravis."""
    searches = [
        *(partial(_discover_with_producer, path) for path in find_producers()),
        aravis.discover_cameras,
    ]
    with ThreadPoolExecutor(len(searches)) as pool:  # the searches are I/O-bound
        found = list(pool.map(lambda search: search(), searches))
    cameras: dict[str, list[DiscoveredCamera]] = {}
    for discovered_cameras in found:
        for discovered in discovered_cameras:
            cameras.setdefault(discovered.id, []).append(discovered)
    return [cameras[camera_id] for camera_id in sorted(cameras)]


def _discover_with_producer(path: Path) -> list[DiscoveredCamera]:
    from capture.cameras.genicam import gentl

    return gentl.discover_cameras(path)
