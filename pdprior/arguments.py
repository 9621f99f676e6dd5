"""Validates the arguments that name a choice."""

from enum import StrEnum

from capture.frame import InputError


def parse_choice[Choice: StrEnum](choices: type[Choice], value: str) -> Choice:
    """Return the member of `choices` for `value`. The parameter is named after the enum."""
    try:
        return choices(value)
    except ValueError:
        raise InputError(
            f"{choices.__name__.lower()} is {value!r}: pass one of {', '.join(choices)}."
        ) from None
