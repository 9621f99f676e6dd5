"""Image types and operations that the rest of the pipeline builds on."""
