"""Renders training clips of synthetic glare on the training device.

Tensors are (batch, channel, time, row, column), and lengths are in millimetres on the head. A clip
is a function of its uniform random parameters and of the time, so a later step can continue it.
"""
