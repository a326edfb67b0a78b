"""The `nnue` command: a file for each subcommand, with its arguments and printing only."""
