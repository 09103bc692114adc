"""A client that calls the API, and sends the page's own requests, over plain HTTP."""

import itertools
import json
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

POLL_SECONDS = 0.05

_hosts = itertools.count()


class Refused(Exception):
    """The server refused a request. The message is what the visitor is told."""


class Visitor:
    def __init__(self, url: str, address: str | None = None, **headers: str) -> None:
        """By default each visitor connects from a loopback address of its own."""
        self.address = address or "127.1.{}.{}".format(*divmod(next(_hosts) % 2**16, 256))
        self.http = httpx.Client(
            base_url=url,
            headers=headers,
            timeout=600,
            trust_env=False,
            transport=httpx.HTTPTransport(local_address=self.address),
        )
        self.name = secrets.token_hex(16)
        config = self.http.get("/config").json()
        self._parts = {each["id"]: each["props"] for each in config["components"]}
        self._events = {each["api_name"]: each for each in config["dependencies"]}

    def upload(self, file: Path) -> dict[str, Any]:
        answer = self.http.post(
            "/gradio_api/upload", files={"files": (file.name, file.read_bytes())}
        )
        return {"path": _checked(answer)[0], "meta": {"_type": "gradio.FileData"}}

    def download(self, url: str) -> bytes:
        return self.http.get(url).raise_for_status().content

    def call(self, endpoint: str, **arguments: Any) -> list[Any]:
        """Calls an API endpoint in a new session, as a script would."""
        parts = [self._parts[each] for each in self._events[endpoint]["inputs"]]
        data = [arguments.pop(part["label"], part.get("value")) for part in parts]
        if arguments:
            raise KeyError(arguments)
        return self._fire(endpoint, data)

    def stylize(self, **fields: Any) -> httpx.Response:
        """Posts a form to /v1/stylize, in which a `Path` is uploaded."""
        files = {k: (v.name, v.read_bytes()) for k, v in fields.items() if isinstance(v, Path)}
        texts = {name: value for name, value in fields.items() if name not in files}
        return self.http.post("/v1/stylize", data=texts, files=files)

    def ask(self, action: str, style: Any = "starry-night", **form: Any) -> dict[str, Any]:
        """Sends one of the page's forms by the way that the page would, and returns the reply."""
        form = {"visitor": self.name, "style": style, "blend": [[style, 1]], **form}
        if "relay" in self._events:
            reply = json.loads(self._fire("relay", [action, json.dumps(form)])[0])
        else:
            reply = _checked(self.http.post(f"/page/actions/{action}", json=form))
        return _unless_refused(reply)

    def start(self, action: str, **form: Any) -> str:
        """Starts a long job, and returns its token."""
        self.ask(action, token=(token := secrets.token_hex(16)), **form)
        return token

    def report(self, token: str, cancel: bool = False) -> dict[str, Any]:
        answer = self.http.request("DELETE" if cancel else "GET", f"/page/jobs/{token}")
        return _unless_refused(answer.json())

    def reports(self, token: str) -> Iterator[dict[str, Any]]:
        """Yields a job's progress, and last its result."""
        while (reply := self.report(token)).get("running"):
            yield reply
            time.sleep(POLL_SECONDS)
        yield reply

    def job(self, action: str, **form: Any) -> dict[str, Any]:
        *_, result = self.reports(self.start(action, **form))
        return result

    def add_style(self, file: Path) -> dict[str, Any]:
        """Makes a style of the file, and returns the upload of it that the browser would make."""
        made = self.ask("style", file=self.upload(file))["style"]
        (kept := file.with_name(made["file_name"])).write_bytes(self.download(made["url"]))
        return self.upload(kept)

    def _fire(self, event: str, data: list[Any]) -> list[Any]:
        session = secrets.token_hex(8)
        body = {"data": data, "fn_index": self._events[event]["id"], "session_hash": session}
        _checked(self.http.post("/gradio_api/queue/join", json=body))
        with self.http.stream("GET", f"/gradio_api/queue/data?session_hash={session}") as stream:
            lines = filter(None, stream.iter_lines())
            messages = [json.loads(line.removeprefix("data:")) for line in lines]
        (last,) = (each for each in messages if each["msg"] == "process_completed")
        if not last["success"]:
            raise Refused(last["output"].get("error"))
        return last["output"]["data"]


def _checked(answer: httpx.Response) -> Any:
    if answer.is_error:
        raise Refused(f"{answer.status_code}: {answer.text}")
    return answer.json()


def _unless_refused(reply: dict[str, Any]) -> dict[str, Any]:
    if "error" in reply or "missing" in reply:
        raise Refused(reply.get("error") or f"The server does not have {reply['missing']}.")
    return reply
