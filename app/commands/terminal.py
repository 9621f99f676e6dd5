"""Terminal output and signal handling, shared by `process` and `record`."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from capture.files.clip import OUT_OF_MEMORY_MESSAGE, is_out_of_memory
from capture.frame import InputError

if TYPE_CHECKING:
    from tqdm import tqdm

TERMINATION_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
# A second signal within this time is ignored, because it would leave temporary files behind.
CLEANUP_TIMEOUT_S = 5


def print_message(text: str) -> None:
    """Print `text` above the progress bar, escaping what stdout's encoding cannot represent."""
    from tqdm import tqdm

    with tqdm.external_write_mode():
        encoding = sys.stdout.encoding
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def create_progress_bar(total: int | None) -> tqdm[NoReturn]:
    """Return a bar that is drawn only on a TTY, and erased when it closes."""
    from tqdm import tqdm

    return tqdm(total=total, unit=" frames", leave=False, disable=None)


@contextmanager
def handle_termination() -> Iterator[None]:
    """Map termination signals to `KeyboardInterrupt`, and I/O or memory errors to `InputError`."""
    # A signal that is ignored, as under nohup, stays ignored.
    previous_handlers = {
        signal_number: handler
        for signal_number in signal.Signals
        if signal_number.name in TERMINATION_SIGNALS
        and (handler := signal.getsignal(signal_number)) is not signal.SIG_IGN
    }

    ignore_until_s = 0.0

    def raise_interrupt(*_: object) -> None:
        nonlocal ignore_until_s
        if time.monotonic() > ignore_until_s:
            ignore_until_s = time.monotonic() + CLEANUP_TIMEOUT_S
            raise KeyboardInterrupt

    for signal_number in previous_handlers:
        signal.signal(signal_number, raise_interrupt)
    try:
        yield
    except BrokenPipeError:
        raise  # click exits without a message
    except Exception as error:
        if is_out_of_memory(error):
            raise InputError(OUT_OF_MEMORY_MESSAGE) from error
        if not isinstance(error, OSError):
            raise
        action = f"use {error.filename}" if error.filename else "continue"
        raise InputError(f"Cannot {action}: {error.strerror or error}.") from error
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
