"""The file and shell tools."""
