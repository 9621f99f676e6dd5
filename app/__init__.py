"""The application layer: the command line, the live engine and the settings."""

import os
import sys

# Must precede the import of NumPy. The matrices are small, and idle BLAS threads busy-wait.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Click handles Ctrl-C only once it has been imported. Before that, exit without a traceback.
_print_exception = sys.excepthook
sys.excepthook = lambda *info: None if info[0] is KeyboardInterrupt else _print_exception(*info)
