"""Builds the Windows installer, Setup.exe."""
