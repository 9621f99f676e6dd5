"""The crop on which the learned prior is trained and run, in head coordinates."""

PRIOR_SIZE_WH = (224, 96)
PRIOR_MM_PER_PX = 0.66
PRIOR_TOP_MM = -26.0  # relative to the midpoint of the eyes; y increases downwards
TYPICAL_SKIN = (0.36, 0.22, 0.16)  # linear RGB: the unit of the network's inputs and outputs
