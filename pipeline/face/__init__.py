"""Face detection, tracking, head alignment and lens masks."""
