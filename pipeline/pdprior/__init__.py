"""PDPrior: one reverse diffusion over a reflection and a transmission, and its presets."""
