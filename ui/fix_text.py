"""Rewords a fix that names command-line options, so that it names the window's controls.

Text in backticks is a shell command. One that no control replaces is left as it is.
"""

import re

ESCAPE_CHARACTER = "\N{WORD JOINER}"  # invisible; the backtick before it is literal
COMMAND_PATTERN = re.compile(rf"`(?!{ESCAPE_CHARACTER})(.+?)`")
REPAIR_COMMAND = "pdprior-cam doctor --fix"
OPTION_PATTERN = re.compile(r"(?<!\S)--[a-z]")
SENTENCE_PATTERN = re.compile(r"(?:`.+?`|.)+?(?:\.(?= |$)|$)", re.MULTILINE)
COMMAND_LINE_FIX = "use `pdprior-cam process`, which has options for such a file."
SENSOR_CONTROL = "Sensor on the Camera tab"

LIVE_REPLACEMENTS = {
    r"run `pdprior-cam set output auto`": "set Send to on the Camera tab to PDPrior Cam",
    r"(run )?`pdprior-cam set output obs`": "set Send to on the Camera tab to OBS's camera",
    r"choose the output auto": "set Send to on the Camera tab to PDPrior Cam",
    r"`pdprior-cam devices`": "the list on the Camera tab",
    r"give --sensor colour, mono or ordinary": f"choose its {SENSOR_CONTROL}",
    r"give --sensor ordinary": f"choose Ordinary as the {SENSOR_CONTROL}",
    r"leave out --sensor( ordinary)?": f"set {SENSOR_CONTROL} to “As the camera says”",
}
SHARED_REPLACEMENTS = {r"with --sensor (\w+)": r"with the sensor type \1"}


def find_commands(message: str) -> list[str]:
    return COMMAND_PATTERN.findall(message)


def escape_backticks(text: str) -> str:
    """Return `text`, such as a file name, so that no part of it is shown or copied as a command."""
    return text.replace("`", f"`{ESCAPE_CHARACTER}")


def needs_repair(message: str) -> bool:
    return REPAIR_COMMAND in find_commands(message)


def reword_live_message(message: str) -> str:
    """Return a message about the live source or the virtual camera, for a banner or the tray."""
    replacements = {r"run `pdprior-cam doctor( --fix)?`": "open the Set-up guide"}
    return _reword_message(message, LIVE_REPLACEMENTS | replacements)


def reword_guide_message(message: str, has_fix_button: bool) -> str:
    replacements = {f"run `{REPAIR_COMMAND}`": "press Fix"} if has_fix_button else {}
    return _reword_message(message, LIVE_REPLACEMENTS | replacements)


def reword_file_message(message: str) -> str:
    """Return a message about a converted file, to which the Camera tab does not apply."""
    return _reword_message(message, {})


def _reword_message(message: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in (SHARED_REPLACEMENTS | replacements).items():
        message = re.sub(pattern, replacement, message)
        message = re.sub(capitalize_first(pattern), capitalize_first(replacement), message)
    return SENTENCE_PATTERN.sub(lambda match: _remove_options(match[0]), message).strip()


def _remove_options(sentence: str) -> str:
    """Replace the fix of a "cause: fix" that names an option. Drop other sentences with one."""
    cause, _, fix = sentence.rpartition(": ")
    if not OPTION_PATTERN.search(COMMAND_PATTERN.sub("", fix)):
        return sentence
    return f"{cause}: {COMMAND_LINE_FIX}" if cause else ""


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]
