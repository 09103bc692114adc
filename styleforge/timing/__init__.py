"""Measures all the timings that the library, the web app and the benchmarks show."""
