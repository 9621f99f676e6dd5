"""Linux checks, and the system setup that the .deb and `doctor --fix` share."""
