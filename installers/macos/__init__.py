"""Builds the macOS disk image."""
