"""The tray icon and the window. `contract` and `status_text` do not import Qt."""
