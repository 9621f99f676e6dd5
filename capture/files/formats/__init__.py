"""One reader for each file format, and the suffixes that identify a video."""

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".gif"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
}
