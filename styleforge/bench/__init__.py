"""Timing: the stopwatch that the app and the benchmark share, the ladder, and its report."""
