"""The HTML page: one file, which loads nothing and works offline."""
