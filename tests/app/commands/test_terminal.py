import signal

import cv2
import pytest

from app.commands.terminal import handle_termination
from capture.frame import InputError


def test_second_termination_signal_does_not_interrupt_cleanup():
    previous_handler = signal.getsignal(signal.SIGTERM)
    with handle_termination():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) is previous_handler


def test_opencv_out_of_memory_becomes_input_error():
    with pytest.raises(InputError, match="not enough memory"), handle_termination():
        cv2.resize(cv2.getGaussianKernel(3, 1), (1 << 24, 1 << 24))
