"""Starts the web app from a checkout, installed or not. A Hugging Face Space runs this file."""

from styleforge.web.server import launch, serve_until_interrupted

if __name__ == "__main__":
    serve_until_interrupted(launch())
