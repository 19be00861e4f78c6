"""Judge computer-use agents after the fact, from recorded evidence."""
