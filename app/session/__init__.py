"""The user's desktop session: sleep and the screen lock. Each system has a module."""
