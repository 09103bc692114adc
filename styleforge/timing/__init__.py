"""Takes every time that the library, the page and the benchmarks show."""
