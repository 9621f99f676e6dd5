"""A simulated polarization camera that renders people in glasses, with glare-free ground truth."""
