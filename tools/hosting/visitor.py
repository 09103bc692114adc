"""A client that calls the API, and fires the page's own events, over plain HTTP."""

import json
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx


class Refused(Exception):
    """The server refused a request. The message is what the visitor is told."""


class Visitor:
    def __init__(self, url: str, **headers: str) -> None:
        self.http = httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)
        self.session = secrets.token_hex(8)
        config = self.http.get("/config").json()
        self.parts = {each["id"]: each["props"] for each in config["components"]}
        self.events = config["dependencies"]

    def upload(self, file: Path) -> dict[str, Any]:
        answer = self.http.post(
            "/gradio_api/upload", files={"files": (file.name, file.read_bytes())}
        )
        return {"path": _checked(answer)[0], "meta": {"_type": "gradio.FileData"}}

    def download(self, file: dict[str, Any]) -> bytes:
        return self.http.get(file["url"]).raise_for_status().content

    def call(self, endpoint: str, **arguments: Any) -> list[Any]:
        """Calls an API endpoint in a new session, as a script would."""
        (event,) = (each for each in self.events if each["api_name"] == endpoint)
        *_, last = self._outputs(event, arguments, secrets.token_hex(8))
        return last

    def job(self, status: str, **choices: Any) -> Iterator[dict[str, Any]]:
        """Runs the generator event that writes to the element `status`, and yields its outputs."""
        (event,) = (
            each
            for each in self.events
            if each["types"]["generator"] and status in map(self._name, each["outputs"])
        )
        for outputs in self._outputs(event, choices, self.session):
            yield dict(zip(map(self._name, event["outputs"]), outputs, strict=True))

    def choose_photo(self, upload: dict[str, Any]) -> None:
        """Makes it the page's photo, while a tab that does not paint it is in view."""
        list(self.job("timer", new_photo=upload, in_view="Speed"))

    def trigger(self, element: str, how: str, **choices: Any) -> dict[str, Any]:
        (event,) = (
            each
            for each in self.events
            for part, trigger in each["targets"]
            if each["backend_fn"] and (self._name(part), trigger) == (element, how)
        )
        *_, last = self._outputs(event, choices, self.session)
        return dict(zip(map(self._name, event["outputs"]), last, strict=True))

    def _name(self, part: int | None) -> str:
        """Returns a component's elem_id, or else its label, with underscores between words."""
        props = self.parts.get(part, {})
        return re.sub("[- ]", "_", str(props.get("elem_id") or props.get("label")))

    def _outputs(
        self, event: dict[str, Any], given: dict[str, Any], session: str
    ) -> Iterator[list[Any]]:
        if unknown := given.keys() - map(self._name, event["inputs"]):
            raise KeyError(unknown)
        data = [given.get(self._name(i), self.parts[i].get("value")) for i in event["inputs"]]
        body = {
            "data": data,
            "fn_index": event["id"],
            "session_hash": session,
            "simple_format": True,
        }
        joined = _checked(self.http.post("/gradio_api/queue/join", json=body))
        with self.http.stream("GET", f"/gradio_api/queue/data?session_hash={session}") as stream:
            for line in filter(None, stream.iter_lines()):
                message = json.loads(line.removeprefix("data:"))
                if message.get("event_id") != joined["event_id"] or "output" not in message:
                    continue
                if not message["success"]:
                    raise Refused(message["output"].get("error"))
                yield message["output"]["data"]


def _checked(answer: httpx.Response) -> Any:
    if answer.is_error:
        raise Refused(f"{answer.status_code}: {answer.text}")
    return answer.json()
