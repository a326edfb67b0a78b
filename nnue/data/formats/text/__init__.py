"""The text formats. `sniff` works out a file's dialect from its start, and compiled parsers then read it."""
