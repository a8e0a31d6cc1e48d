"""One reader for each type of file. Each takes bytes and gives a `Table`."""
