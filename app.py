"""The web app, from a checkout that need not be installed. A Hugging Face Space starts here."""

from styleforge.web.server import launch

if __name__ == "__main__":
    launch().block_thread()
