"""Select an input's files by name: frame sequences, photos, or sets of four angle images."""

import dataclasses
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from natsort import natsort_keygen, ns

from capture.files.clip import Clip, InputOverrides
from capture.files.formats import sequence
from capture.frame import ANGLES_DEG, InputError, Sensor

MAX_FILES_PER_SET = 12  # four angles, plus derived images such as S0, DoLP and AoLP
# Any number except the index of a Stokes image, such as S0.
ANGLE_PATTERN = re.compile(r"(?<!\d)(?<![\W_]s)(?<!^s)\d+")

type AngleGroup = dict[int, list[Path]]
"""The files of one exposure, by polarizer angle in degrees."""

get_natural_sort_key = natsort_keygen(
    key=lambda path: path.with_suffix("").parts, alg=ns.IGNORECASE
)
"""Sort key that compares numbers by value: 1, 2, 10."""


def open_directory(directory: Path, overrides: InputOverrides) -> Clip:
    files = _list_frame_files(directory)
    if sets := _find_angle_sets(directory, files, overrides):
        clip = sequence.open_exposures(sets, overrides)
    elif files:
        photos = [(path,) for path in files]
        clip = _open_numbered_frames(files, overrides) or sequence.open_photos(photos, overrides)
    else:
        raise InputError(
            f"{directory} holds no pictures, .npy or .raw frames: "
            "give the folder that does, or a video or recording by its own name."
        )
    used_paths = {*clip.files, *(path.parent for path in clip.files)}
    if unused_names := list(_list_unused_names(directory, used_paths)):
        return dataclasses.replace(clip, notes=(f"Left out: {', '.join(unused_names)}.",))
    return clip


def _list_unused_names(directory: Path, used_paths: set[Path]) -> Iterator[str]:
    """Yield the visible entries not in `used_paths`, relative to `directory`."""
    for path in sorted(_list_visible(directory), key=get_natural_sort_key):
        name = f"{path.name}/" if path.is_dir() else path.name
        if path not in used_paths:
            yield name
        elif path.is_dir():
            yield from (name + child for child in _list_unused_names(path, used_paths))


def open_containing_set(path: Path, overrides: InputOverrides) -> Clip | None:
    """Open the set of four angle images that contains `path`, or return None."""
    if overrides.sensor is Sensor.ORDINARY or overrides.quadrants_deg:
        return None
    path = path.absolute()
    directory = path.parent
    groups = []
    if _contains_angle(path.stem):
        groups += _group_by_angle(_list_frame_files(directory), directory)
    if _contains_angle(directory.name):
        siblings = [other / path.name for other in _list_subdirectories(directory.parent)]
        groups += _group_by_angle(list(filter(Path.is_file, siblings)), directory.parent)
    for group in groups:
        if len(group) > 1 and path in _list_group_files(group):
            return sequence.open_exposures([_get_complete_set(group)], overrides)
    return None


def _find_angle_sets(
    directory: Path, files: list[Path], overrides: InputOverrides
) -> list[sequence.ExposurePaths]:
    """Return the angle sets in `directory` or its children, unless other files outnumber them."""
    if overrides.sensor is Sensor.ORDINARY or overrides.quadrants_deg:
        return []
    nested_files = [
        path
        for subdirectory in _list_subdirectories(directory)
        for path in _list_frame_files(subdirectory)
    ]
    groups = _group_by_angle(nested_files, directory)
    if 4 * len(groups) <= len(files):
        groups = _group_by_angle(files, directory)
    if MAX_FILES_PER_SET * len(groups) < len(files):
        return []
    return [_get_complete_set(group) for group in groups]


def _open_numbered_frames(files: list[Path], overrides: InputOverrides) -> Clip | None:
    """Open the files with the dominant name pattern as a sequence, or return None."""
    (name_pattern, count), *others = Counter(map(sequence.get_name_pattern, files)).most_common(2)
    if 2 * count >= len(files) and not (others and others[0][1] == count):
        files = [path for path in files if sequence.get_name_pattern(path) == name_pattern]
    frames: list[sequence.ExposurePaths] = [(path,) for path in files]
    if not sequence.is_sequence(frames, overrides):
        return None
    return sequence.open_sequence(frames, overrides)


def _list_frame_files(directory: Path) -> list[Path]:
    paths = (
        path for path in _list_visible(directory) if path.suffix.lower() in sequence.STACK_OPENERS
    )
    return sorted(filter(Path.is_file, paths), key=get_natural_sort_key)


def _list_subdirectories(directory: Path) -> list[Path]:
    readable = (path for path in _list_visible(directory) if os.access(path, os.R_OK | os.X_OK))
    return list(filter(Path.is_dir, readable))


def _list_visible(directory: Path) -> list[Path]:
    """Return the entries that are not hidden, which excludes macOS's ._ metadata files."""
    return [path for path in directory.iterdir() if not path.name.startswith(".")]


def _contains_angle(text: str) -> bool:
    return any(int(number) in ANGLES_DEG for number in ANGLE_PATTERN.findall(text.casefold()))


def _group_by_angle(paths: Sequence[Path], root: Path) -> list[AngleGroup]:
    """Group the paths that, below `root`, differ only in a number that is always an angle.

    Frames numbered 0 to 200 form no group, although they include 0, 45, 90 and 135. The groups are
    in natural order.
    """
    groups_by_affixes: dict[tuple[str, str], AngleGroup] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        name = path.relative_to(root).with_suffix("").as_posix().casefold()
        for number in ANGLE_PATTERN.finditer(name):
            affixes = name[: number.start()], name[number.end() :]
            groups_by_affixes[affixes][int(number[0])].append(path)
    groups = {
        affixes: group
        for affixes, group in groups_by_affixes.items()
        if group.keys() <= set(ANGLES_DEG) and not _is_camera_roll(group, affixes[1])
    }

    def get_affix_pattern(affixes: tuple[str, str]) -> str:
        return re.sub(r"\d+", "#", "@".join(affixes))

    # A single-file group is kept only if a larger group has the same name pattern.
    affix_patterns = {
        get_affix_pattern(affixes) for affixes, group in groups.items() if len(group) > 1
    }
    used_paths: set[Path] = set()
    selected = []
    for affixes, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        files = _list_group_files(group)
        # A file may be in two groups, because its id may also be 0 or 45. The larger group wins.
        if get_affix_pattern(affixes) in affix_patterns and used_paths.isdisjoint(files):
            used_paths.update(files)
            selected.append(group)
    return sorted(selected, key=lambda group: get_natural_sort_key(group[min(group)][0]))


def _is_camera_roll(group: AngleGroup, text_after_angle: str) -> bool:
    """Return whether the angles are a camera's file counter, as in IMG_0045 and IMG_0090.

    A complete set is not, because a counter starts at 1.
    """
    return (
        len(group) < len(ANGLES_DEG)
        and "/" not in text_after_angle
        and all(map(sequence.is_camera_roll_name, _list_group_files(group)))
    )


def _list_group_files(group: AngleGroup) -> list[Path]:
    return [path for paths in group.values() for path in paths]


def _get_complete_set(group: AngleGroup) -> tuple[Path, ...]:
    """Return the four files in the order of `ANGLES_DEG`, or raise `InputError`."""
    if missing := [str(angle) for angle in ANGLES_DEG if angle not in group]:
        raise InputError(
            f"The set with {group[min(group)][0]} lacks the image at {' and '.join(missing)} "
            "degrees: add it, or give --sensor ordinary if these are not polarizer angles."
        )
    for angle, paths in group.items():
        if len(paths) > 1:
            raise InputError(
                f"{paths[0]} and {paths[1]} are both at {angle} degrees: move one away."
            )
    return tuple(group[angle][0] for angle in ANGLES_DEG)
