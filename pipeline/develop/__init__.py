"""Raw development: framing, demosaicking, denoising, white balance and tone mapping."""
