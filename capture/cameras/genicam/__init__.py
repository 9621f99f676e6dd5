"""GenICam cameras (GigE Vision and USB3 Vision), which is how polarization sensors are sold.

`gentl` and `aravis` implement `device.GenICamDevice`. The other modules use only that protocol.
"""
