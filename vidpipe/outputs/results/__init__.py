"""Result files: a writer for each format, and the reader. docs/formats.md describes them."""
