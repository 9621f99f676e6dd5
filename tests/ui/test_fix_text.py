import ast
from pathlib import Path

import pytest
from hypothesis import given, strategies

from ui import fix_text

ROOT_DIRECTORY = Path(__file__).parents[2]
# The packages whose messages reach the window.
MESSAGE_PACKAGES = ("capture", "pipeline", "app/live", "app/export", "app/doctor")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("", ""),
        ("It is missing: run `pdprior-cam doctor --fix`.", "It is missing: open the Set-up guide."),
        (
            "Run `pdprior-cam set output auto`.",
            "Set Send to on the Camera tab to PDPrior Cam.",
        ),
        (
            "a.png is unclear: give --sensor colour, mono or ordinary.",
            "a.png is unclear: choose its Sensor on the Camera tab.",
        ),
        (
            "a --b.raw has no size: give --raw-size.",
            f"a --b.raw has no size: {fix_text.COMMAND_LINE_FIX}",
        ),
        ("1. Run `sudo mokutil --import a. b`.\n2. Restart.",) * 2,
    ],
)
def test_live_message_names_controls(message, expected):
    assert fix_text.reword_live_message(message) == expected


def test_file_message_loses_only_sentences_about_options():
    message = "It is cropped. --size 4x4 keeps all.\nNo face was found. Give --region frame."
    assert fix_text.reword_file_message(message) == "It is cropped.\nNo face was found."


@given(strategies.text("ab .:`-\n").filter(lambda text: "--" not in text))
def test_message_without_option_is_unchanged(message):
    assert fix_text.reword_file_message(message) == message.strip()


@given(strategies.text("ab `"))
def test_escaped_file_name_is_never_a_command(name):
    message = f"{fix_text.escape_backticks(name)} is unreadable: run `ls`."
    assert fix_text.find_commands(message) == ["ls"]


def list_string_literals(node):
    """Yield the strings under `node`, except docstrings, with "X" for each f-string field."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from list_string_literals(child)


def test_no_message_in_the_source_reaches_the_window_with_an_option():
    messages = [
        text
        for package in MESSAGE_PACKAGES
        for path in (ROOT_DIRECTORY / package).rglob("*.py")
        for text in list_string_literals(ast.parse(path.read_text(encoding="utf-8")))
        if " --" in text and text.endswith(".")
    ]
    assert len(messages) > 10
    for message in messages:
        for reword_message in (fix_text.reword_live_message, fix_text.reword_file_message):
            assert " --" not in fix_text.COMMAND_PATTERN.sub("", reword_message(message)), message
        assert "doctor --fix" not in fix_text.reword_guide_message(message, has_fix_button=True)
