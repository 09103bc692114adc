"""Runs `app.py` with Gradio in the mode that it has on a Space, less its hot reloading.

There that mode comes from the variable SYSTEM, which no test may set: it also starts a server on
all of the machine's interfaces, which writes any file that is posted to it.
"""

import os
import runpy
from pathlib import Path

import gradio.utils
import spaces.reloading

if __name__ == "__main__":
    spaces.reloading.start_reload_server = lambda **options: None
    gradio.utils.get_space = lambda: os.environ["SPACE_ID"]
    runpy.run_path(str(Path(__file__).parents[3] / "app.py"), run_name="__main__")
