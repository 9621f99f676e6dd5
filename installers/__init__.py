"""Builds the installers. The entry point is `installers/build SYSTEM`."""
