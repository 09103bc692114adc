"""Reading and writing pictures, for the library, the command line and the web app alike."""

JPEG_QUALITY = 95
"""It is defined here, so that the command line's help can show it without importing torch."""
