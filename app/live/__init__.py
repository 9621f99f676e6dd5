"""The live engine, in three processes: `capture`, the main process (`processing`) and `output`.

`engine` is the entry point, and `loop` is the path of a frame.
"""
