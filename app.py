"""Starts the web app from a checkout, installed or not. A Hugging Face Space runs this file."""

from styleforge.web.server import launch

if __name__ == "__main__":
    launch().block_thread()
