"""PDPrior as its authors' code computes it (doi 10.29026/oea.2026.250249). See docs/method.md."""

import os
from importlib.util import find_spec

from capture.frame import InputError

if not (find_spec("torch") and find_spec("diffusers")):
    raise InputError(
        "The paper preset needs torch and diffusers. Run `launch.py --with-paper` once, "
        "or for a pip install, add the `paper` extra."
    )

# torch reads this on import. Its idle OpenMP threads otherwise spin and starve the live pipeline.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
