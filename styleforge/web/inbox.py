"""Hands a photo or a mask to the event that needs it, so that it takes no event of its own.

The browser puts a message in a hidden input, and keeps it there until an event has answered it. So
a message is sent once, and is not lost if its event is deferred, merged with another or refused.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gradio as gr
from gradio.events import Dependency

from styleforge.web import events
from styleforge.web.events import Values


class Message(NamedTuple):
    id: str
    path: str
    """An uploaded file, or empty. The guard checks every input that has a key of this name."""
    url: str
    """A data URL, or empty."""


class Inbox:
    def __init__(self, name: str) -> None:
        self.message = gr.JSON(visible="hidden", label=f"new {name}")
        self.output = gr.JSON(visible="hidden")
        self._count = gr.Number(0, visible="hidden", label=f"{name} count")
        self.trigger = self._count.change

    def post_after(self, event: Callable[..., Dependency], inputs: Any, js: str) -> None:
        """`js` is a function of the inputs, which returns the message's `path` or `url`."""
        js = f"(...inputs) => ({{ id: String(Math.random()), ...({js})(...inputs) }})"
        posted = events.then(event, None, inputs, self.message, js=js)
        events.then(posted.then, None, self._count, self._count, js="count => count + 1")

    def on_answer(self, js: str, outputs: Sequence[Any] = ()) -> None:
        """`js` gets the answer to the latest message, and may return an array for `outputs`."""
        js = f"""(answer, message) => {{
          if (message && answer?.id === message.id) return [null, ...(({js})(answer) ?? [])];
        }}"""
        inputs = [self.output, self.message]
        events.on([self.output.change], None, inputs, [self.message, *outputs], js=js)

    def read(self, values: Values) -> Message | None:
        if not isinstance(given := values[self.message], dict):
            return None
        fields = map(given.get, Message._fields)
        return Message(*(each if isinstance(each, str) else "" for each in fields))

    def answer(self, message: Message, **fields: str) -> Values:
        # The browser would edit a bare value in place, when the event next yields a skip.
        return {self.output: gr.update(value={"id": message.id, **fields})}
