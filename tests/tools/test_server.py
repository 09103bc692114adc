"""No server that a test or a benchmark starts may listen beyond loopback."""

from types import SimpleNamespace

import psutil
import pytest

from tools.hosting import server

STAND_IN = """
import os, time
print(f"http://127.0.0.1:{os.environ['GRADIO_SERVER_PORT']}", os.environ["GRADIO_SERVER_NAME"],
      os.environ.get("SYSTEM"))
time.sleep(60)
"""


@pytest.fixture
def script(tmp_path):
    """Stands in for app.py. It prints what Gradio would go by, and opens no socket."""
    (tmp_path / "app.py").write_text(STAND_IN)
    return tmp_path / "app.py"


def test_the_callers_environment_cannot_open_it_up(script, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_SERVER_NAME", "192.0.2.1")
    monkeypatch.setenv("SYSTEM", "anything")
    with server.serving(tmp_path / "server", script=script) as started:
        assert started.log.split()[1:] == ["127.0.0.1", "None"]


def test_one_that_listens_elsewhere_is_stopped(script, tmp_path, monkeypatch):
    address = SimpleNamespace(ip="192.0.2.1", port=7887)
    listener = SimpleNamespace(status=psutil.CONN_LISTEN, laddr=address)
    monkeypatch.setattr(psutil.Process, "net_connections", lambda process: [listener])
    with (
        pytest.raises(RuntimeError, match=r"listens on 192\.0\.2\.1:7887"),
        server.serving(tmp_path / "server", script=script),
    ):
        pass
