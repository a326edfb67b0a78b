"""The text formats. `sniff` works out a file's `Dialect` from its start, and compiled parsers then read it."""
