"""The viewer of the camera and of files, its view modes and its overlays."""
