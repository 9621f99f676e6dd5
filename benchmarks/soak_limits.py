"""The pass limits and the settling time that both halves of the soak test use."""

MAX_MEMORY_GROWTH = 0.05  # fraction of the early measurement
MAX_COLOUR_DRIFT = 3.0  # grey levels
SETTLE_S = 5  # of video before a measurement
