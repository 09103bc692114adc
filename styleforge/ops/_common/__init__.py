"""Code that all operator families share."""
