"""The page's tabs, a module for each."""
