"""Frame sources: cameras, files and the simulator. Each produces `capture.frame.Frame`."""
