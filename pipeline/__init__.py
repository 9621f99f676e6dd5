"""Frame to picture, with no devices, threads or Qt. `pipeline.pipeline` shows the whole path."""
