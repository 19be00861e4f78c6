"""Gathers a model's replies from a conversation, where a call's result comes some messages after the call."""

from dataclasses import dataclass, field, replace

from afteraction.collectors.json_records import decode_at
from afteraction.collectors.trajectories.claims import signals_of
from afteraction.collectors.trajectories.fields import Fields
from afteraction.collectors.trajectories.screenshots import Screenshots
from afteraction.collectors.trajectories.turns import Call, Moment, Part, Turn, paragraphs, step_of
from afteraction.schemas.steps import Answer


@dataclass
class Reply:
    ref: str
    moment: Moment
    # All that it thought and said.
    texts: list[str | None] = field(default_factory=list)
    # What it said to the user.
    said: str | None = None
    calls: list[Call] = field(default_factory=list)
    # False for a reply whose calls the API ran itself, or that made none.
    awaits_result: bool = False
    # A path or a data URL.
    image: object = None


class Replies:
    """The replies so far, in order."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.all: list[Reply] = []
        self.by_call_id: dict[str, Reply] = {}
        # The reply to which the next item belongs, in a list that marks no turns.
        self.unfinished: Reply | None = None

    def begin(self, ref: str, moment: Moment | None = None) -> Reply:
        self.unfinished = None
        self.all.append(Reply(ref, moment or Moment()))
        return self.all[-1]

    def add_call(self, reply: Reply, call_id: object, name: object, arguments: object) -> None:
        """Adds a call that the harness has to run. Its arguments may be JSON in a string."""
        reply.awaits_result = True
        if not isinstance(name, str):
            self.fields.damaged(reply.ref, "a call has no name")
            return
        reply.calls.append(Call(name, self._arguments(reply.ref, arguments), str(call_id)))
        self.by_call_id[str(call_id)] = reply

    def _arguments(self, ref: str, written: object) -> dict[str, object] | None:
        if isinstance(written, str):
            try:
                written, _ = decode_at(written.strip() or "{}", 0)
            except ValueError:
                self.fields.notes.remark(ref, "the model wrote arguments that are not JSON")
                return None
        return self.fields.arguments(ref, written)

    def add_result(self, call_id: object, image: object, *, is_error: bool = False) -> None:
        reply = self.by_call_id.get(str(call_id))
        if reply is None:
            return
        reply.image = image or reply.image
        if is_error:
            reply.calls = [replace(call, is_refused=True) if call.id == str(call_id) else call for call in reply.calls]

    def part(self) -> Part:
        part = Part()
        screenshots = Screenshots(self.fields)
        for reply in self.all:
            screenshot = screenshots.digest(reply.ref, reply.image)
            step = step_of(reply.ref, reply.moment, reply.calls, paragraphs(*reply.texts), screenshot)
            part.turns.append(Turn(step, signals_of(reply.calls)))
            is_closing = reply.said and not reply.awaits_result
            part.closing = Answer(ref=reply.ref, answer=reply.said) if is_closing else None
        return part
