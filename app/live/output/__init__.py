"""The output process (`worker`), and the main process's side of it (`client`)."""
