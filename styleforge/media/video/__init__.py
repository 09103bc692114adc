"""Reading and writing video. Only the modules that need PyAV import it, and only on demand."""
