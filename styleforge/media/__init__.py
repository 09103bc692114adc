"""Reading and writing pictures, for the library, the command line and the web app alike."""

JPEG_QUALITY = 95
"""This default stands here, where the command line's help can get it without importing torch."""
