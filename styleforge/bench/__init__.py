"""The benchmark suite and its reports. It lies above the library, which does not import it."""
