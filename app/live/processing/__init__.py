"""Runs the pipeline in the main process, within the time budget of a live frame."""
