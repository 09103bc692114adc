"""Reading and writing pictures, for the library, the command line and the web app alike."""
