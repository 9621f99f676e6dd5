"""Diagnostics for `pdprior-cam doctor`, and the Linux system setup that `--fix` applies."""
