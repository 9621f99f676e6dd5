"""Output writers. Except for recordings, a file appears at its path only once it is complete."""
