"""Shipped in the bundle, and run at every user's login: starts the app if that user allows it.

Only an administrator can disable an all-users Run entry, so this checks the per-user setting.
"""

from app import autostart
from app.cli import main

if __name__ == "__main__" and autostart.create_autostart().enabled:
    main(["--background"])
