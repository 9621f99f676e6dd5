"""The subcommands. They import slow libraries only when they run, so that `--help` is fast."""
