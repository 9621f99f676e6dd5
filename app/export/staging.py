"""Atomic output: write to a temporary path, then rename it to the destination on success."""

import errno
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from capture.frame import InputError

NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def stage_file(path: Path, input_paths: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    check_replaceable([path], input_paths)
    target = path.resolve()
    with _create_staging_directory(target.parent, path) as staging_directory:
        temporary_path = staging_directory / f"output{path.suffix.lower()}"
        yield temporary_path
        replace_file(temporary_path, target)


@contextmanager
def stage_directory(path: Path, input_paths: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a temporary directory, whose files move into `path` if the block succeeds."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and this output is a directory: choose another name.")
    target = path.resolve()
    with _create_staging_directory(target, path) as staging_directory:
        yield staging_directory
        temporary_paths = sorted(file for file in staging_directory.rglob("*") if file.is_file())
        destinations = [target / file.relative_to(staging_directory) for file in temporary_paths]
        check_replaceable(destinations, input_paths)
        for temporary_path, destination in zip(temporary_paths, destinations, strict=True):
            replace_file(temporary_path, destination)


def check_replaceable(paths: Sequence[Path], input_paths: Sequence[Path]) -> None:
    """Raise InputError if a path is an input, or a link to one, or is not a regular file."""
    existing_paths = [path for path in paths if path.exists()]
    input_file_ids = {_get_file_id(path) for path in input_paths} if existing_paths else set()
    for path in existing_paths:
        if not path.is_file():
            raise InputError(f"{path} exists and is not a regular file: choose another name.")
        if _get_file_id(path) in input_file_ids:
            raise InputError(f"{path} is an input, and would be overwritten: choose another name.")


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert OSError to an InputError that names `path` instead of the temporary file."""
    try:
        yield
    except OSError as error:
        fix = "make room" if error.errno in NO_SPACE_ERRNOS else "choose another path"
        raise InputError(f"Cannot write {path} ({error.strerror}): {fix}.") from error


@contextmanager
def _create_staging_directory(destination: Path, output_path: Path) -> Iterator[Path]:
    """Yield a hidden directory on the file system of `destination`, which may not exist yet."""
    with translate_write_errors(output_path):
        parent = next(
            directory for directory in (destination, *destination.parents) if directory.exists()
        )
        with tempfile.TemporaryDirectory(prefix=".pdprior-cam-", dir=parent) as staging_directory:
            yield Path(staging_directory)


def _get_file_id(path: Path) -> tuple[int, int]:
    stat_result = path.stat()
    return stat_result.st_dev, stat_result.st_ino


def replace_file(temporary_path: Path, destination: Path) -> None:
    """Rename `temporary_path` to `destination`, preserving an existing destination's mode."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.exists():
        shutil.copymode(destination, temporary_path)
    temporary_path.replace(destination)
