"""`make space`, with the real `hf` against a mock of the hub on loopback."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

OID = "0" * 40


def answer(hub, route, body):
    """It has binary files sent by LFS, as the hub does."""
    if route == "/api/repos/create":
        hub.created.append(json.loads(body))
        return {"url": f"{hub.url}/spaces/me/forge"}
    if "/tree/" in route:
        return [{"type": "file", "path": path, "size": 1, "oid": OID} for path in hub.files]
    if "/preupload/" in route:
        files = json.loads(body)["files"]
        for file in files:
            is_binary = b"\0" in base64.b64decode(file["sample"])
            file |= {"uploadMode": "lfs" if is_binary else "regular", "shouldIgnore": False}
        return {"files": files}
    if route.endswith("/objects/batch"):
        upload = {"actions": {"upload": {"href": f"{hub.url}/blob"}}}
        return {"objects": [each | upload for each in json.loads(body)["objects"]]}
    if route == "/blob":
        hub.blobs[hashlib.sha256(body).hexdigest()] = body
    if "/commit/" in route:
        for line in map(json.loads, body.splitlines()):
            match line["key"], line["value"]:
                case "file", file:
                    hub.files[file["path"]] = base64.b64decode(file["content"])
                case "lfsFile", file:
                    hub.files[file["path"]] = hub.blobs[file["oid"]]
                case "deletedFile", file:
                    del hub.files[file["path"]]
        return {"commitUrl": f"{hub.url}/spaces/me/forge/commit/{OID}", "commitOid": OID}
    return {}


@pytest.fixture
def hub():
    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer(state, self.path, body)).encode())

        do_GET = do_POST = do_PUT = reply

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        state = SimpleNamespace(url=url, created=[], blobs={}, files={"outdated.py": b"."})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield state
        server.shutdown()


def test_the_space_gets_what_git_has_and_no_more(hub, root, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(root / "models", clone / "models")
    for name in ("Makefile", "README.md"):
        shutil.copy(root / name, clone)
    files = filter(Path.is_file, clone.rglob("*"))
    tracked = {file.relative_to(clone).as_posix(): file.read_bytes() for file in files}
    subprocess.run("git init -q && git add .", shell=True, cwd=clone, check=True)
    (clone / "holiday.jpg").write_bytes(b"private")
    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_TOKEN": "mock",
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    programs = f"BIN={Path(sys.executable).parent}"
    command = ["make", "space", "SPACE=me/forge", programs, "--assume-old=.venv/.app"]
    subprocess.run(command, cwd=clone, env=os.environ | settings, check=True)
    assert hub.files == tracked
    assert hub.blobs
    assert (hub.created[0]["sdk"], hub.created[0]["hardware"]) == ("gradio", "zero-a10g")
