"""The command line: files in, results out."""
