"""The formats of files and objects, each opened as a table of records."""
