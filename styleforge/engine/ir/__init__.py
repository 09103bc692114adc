"""The types that the plan and all paths share, and the protocols that a path implements."""
