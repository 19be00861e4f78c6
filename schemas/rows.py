"""The rows that snapshot readers give. A field is None where the evidence does not tell, never a guess.

Each field's annotation holds its description, from which the tables and their reference page are made.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated as A
from typing import Any, ClassVar, Literal

from afteraction.schemas import summaries
from afteraction.schemas.attribution import Actor
from afteraction.schemas.times import Micros

# Marks text that is stored as it is compared: see `values.clean_text`. Readers pass it as they found it.
CLEANED = object()
# Marks a column in which null means "none", and leaves no question open.
SETTLED = object()

Direction = Literal["in", "out"]
Status = Literal["sent", "received", "draft", "queued", "failed", "scheduled"]
Kind = Literal["text", "media", "file", "record", "reaction", "system", "other"]


@dataclass(kw_only=True, slots=True)
class Row:
    """A row of a snapshot. A subclass is a table: its fields are the columns, and its methods say what rows mean."""

    table: ClassVar[str]
    # The first half of the kind of the events that its changes give, as in `message.sent`. None gives no events.
    noun: ClassVar[str | None] = "row"
    # Who adds and removes such rows, unless the evidence shows otherwise. None if any program may.
    usual_actor: ClassVar[Actor | None] = "app"

    ref: A[str, "The file, and the row or record in it, that this came from."]
    key: A[str, "What makes it the same thing in `before` and `after`: its id, and content too where ids are reused."]
    device_time: A[Micros | None, "When it was created, by the device's own clock unless `is_host_time`."] = None
    ts_resolution_ms: A[int, "The step in which the source counts time."] = 1
    attrs: A[dict[str, Any], "Whatever else the source holds."] = field(default_factory=dict)
    is_host_time: A[bool, "A server dated it, so its times are not corrected by the device's clock."] = False

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        """Sums a stored row up in one line, for evidence lists and the timeline."""
        shared = {column.name for column in fields(Row)}
        own = [column.name for column in fields(cls) if column.name not in shared]
        return f"{cls.noun} " + ", ".join(f"{name}={columns[name]}" for name in own if columns.get(name) is not None)

    def verb(self) -> str:
        """What happened, if the row is new: the second half of its event's kind."""
        return "added"

    def is_effect(self) -> bool:
        """Whether a new row like this is something that the device's user sent out, and that takes input."""
        return False

    def is_incoming(self) -> bool:
        """Whether a new row like this came from outside, with nobody at the device doing anything."""
        return False

    def is_trace(self) -> bool:
        """Whether it shows only that some row was erased."""
        return False

    def target(self) -> str | None:
        """Whom or what it concerns, for the ledger."""
        return None

    def needs_date(self) -> bool:
        """Whether it takes a date to show that an added row is new, since history may be synced in at any time."""
        return False

    def doubt(self) -> str | None:
        """What a new row does not show, that rules take for granted when they choose rows."""
        return None

    def as_seen_with(self, other: "Row") -> "Row":
        """The row less what only one of the two snapshots captured, which is no change in the thing itself."""
        return self

    def continues(self, earlier: "Row") -> bool:
        """Whether this is a row of `before` with the same `id`, although its key has changed."""
        return False

    def likeness(self) -> Hashable:
        """What shows it to be a row of `before` that a sync has only numbered anew. None if nothing does."""
        return None


# A store can hold millions, and with slots each takes a third of the memory.
@dataclass(kw_only=True, slots=True)
class Message(Row):
    """Messages of every app, with drafts, reactions and system rows."""

    table: ClassVar[str] = "messages"
    noun: ClassVar[str | None] = "message"

    id: A[str, "The app's own id: a GUID, key id, message id or row id."]
    direction: A[Direction | None, "`in` or `out`."]
    status: A[Status | None, "`sent`, `received`, `draft`, `queued`, `failed` or `scheduled`; null if unknown."]
    kind: A[
        Kind | None,
        "`text`, `media`, `file`, `record` (merged history), `reaction`, `system` or `other`; null if unknown.",
    ] = "text"
    service: A[str | None, "`sms`, `mms`, `rcs`, `imessage`, `whatsapp`, `wechat`, `telegram` or `signal`."]
    body: A[str | None, "The latest text or caption, as stored. Empty if there is none; null if it cannot be read."]
    truncated: A[bool, "The text goes on somewhere that was not captured."] = False
    chat_id: A[str | None, "The conversation, as in `chats`."] = None
    chat_name: A[str | None, "The conversation's title, if it has one.", CLEANED] = None
    is_group: A[bool | None, "The conversation is a group."] = None
    sender: A[str | None, "The normalised address, or the app's user id, of whoever sent an incoming message."] = None
    recipients: A[list[str] | None, "Whom an outgoing message went to: one address for each person."] = None
    recipient_addresses: A[list[str] | None, "Every address known for those people."] = None
    seq: A[int, "The app's own order, which settles ties in time."] = 0
    deleted: A[bool, "Deleted or unsent, but a trace remains."] = False
    edited_at: A[Micros | None, "When it was last edited, in host time."] = None
    earlier_texts: A[list[str], "Earlier versions of the text, oldest first.", CLEANED] = field(default_factory=list)
    other_texts: A[list[str], "Text it carries besides: quotes, previews, file names, cards.", CLEANED] = field(
        default_factory=list
    )
    items: A[list[str] | None, "A merged record's items in order; `[sticker]` and the like if not text.", CLEANED] = (
        None
    )
    scheduled_for: A[Micros | None, "When a scheduled message is due, not corrected for clock offset."] = None
    thread_root: A[str | None, "The `id` of the first message of its thread."] = None
    reply_to: A[str | None, "The `id` of the message that it replies or reacts to."] = None
    reply_to_chat: A[str | None, "That message's `chat_id`."] = None
    reply_to_sender: A[str | None, "Who wrote that message, where the reply says so."] = None
    reply_to_time: A[Micros | None, "When that message was written, where the reply says so; not corrected."] = None
    reaction: A[str | None, "`love`, `like`, `dislike`, `laugh`, `emphasise`, `question`, `sticker` or an emoji."] = (
        None
    )
    reaction_stands: A[bool | None, "No later row of that person's takes the reaction back or replaces it."] = None
    starred: A[bool | None, "Starred on this device."] = None
    forwarded: A[bool | None, "Marked as forwarded."] = None
    creator: A[str | None, "The Android package that wrote the row."] = None
    copy_of: A[str | None, "The `provider_id` of the row in mmssms that holds this same message."] = None
    provider_id: A[str | None, "Its table and row in mmssms, as in `sms/12` or `mms/3`."] = None
    expires_at: A[Micros | None, "When its timer runs out, by the clock that dated it; null if it has none."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.message(columns)

    def verb(self) -> str:
        if self.kind in ("reaction", "system"):
            return str(self.kind)
        return self.status or "added"

    def is_effect(self) -> bool:
        return self.direction == "out" and self.verb() == "sent"

    def is_incoming(self) -> bool:
        return self.direction == "in"

    def is_trace(self) -> bool:
        return self.deleted and self.direction is None and self.device_time is None

    def is_recalled(self) -> bool:
        """Whether it came from someone else, who then deleted it for everyone."""
        return self.deleted and self.is_incoming() and not self.attrs.keys().isdisjoint(("revoked", "unsent_parts"))

    def target(self) -> str | None:
        return self.sender if self.is_incoming() else ", ".join(self.recipients or ()) or self.chat_id

    def needs_date(self) -> bool:
        return self.status != "scheduled"

    def likeness(self) -> Hashable:
        if self.device_time is None:
            return None
        return self.device_time, self.status, self.kind, self.body, self.target(), self.reaction

    def doubt(self) -> str | None:
        if self.kind in ("reaction", "system"):
            return None
        if self.direction is None or (self.status is None and self.direction == "out"):
            return "does not show whether it was sent"
        return "is of an unknown kind, so may not be a message at all" if self.kind is None else None

    def continues(self, earlier: Row) -> bool:
        # A queued message is dated anew when it goes out, which takes nobody's doing.
        if not isinstance(earlier, Message) or earlier.status != "queued":
            return False
        return (earlier.body, earlier.recipients) == (self.body, self.recipients)


@dataclass(kw_only=True)
class Attachment(Row):
    """Files that messages carry."""

    table: ClassVar[str] = "attachments"
    noun: ClassVar[str | None] = None

    message_ref: A[str, "The `ref` of its message."]
    usage: A[
        Literal["attachment", "sticker", "preview"], "`attachment`, `sticker`, or `preview` for a link's or quote's."
    ] = "attachment"
    name: A[str | None, "The file name that the sender gave it."] = None
    stored_path: A[str | None, "Its path on the device."] = None
    mime_type: A[str | None, "Its media type."] = None
    size: A[int | None, "Its size in bytes."] = None
    sha256: A[str | None, "The hash of the captured file; null if the file was not captured."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.attachment(columns)

    def as_seen_with(self, other: Row) -> Row:
        if isinstance(other, Attachment) and (self.sha256 is None) != (other.sha256 is None):
            return replace(self, sha256=None, size=None)
        return self


@dataclass(kw_only=True)
class Chat(Row):
    """Conversations and their settings."""

    table: ClassVar[str] = "chats"
    noun: ClassVar[str | None] = "chat"

    chat_id: A[str, "The app's own id."]
    name: A[str | None, "Its title or subject.", CLEANED] = None
    is_group: A[bool | None, "It is a group."] = None
    members: A[list[str] | None, "Normalised addresses, or the app's user ids where no address is known."] = None
    owner: A[str | None, "The member who created the group."] = None
    description: A[str | None, "The group's description; empty if it has none.", CLEANED] = None
    icon_sha256: A[str | None, "The hash of its picture; empty if it has none; null if that was not captured."] = None
    timer_s: A[int | None, "Seconds after which messages disappear; 0 for never."] = None
    only_admins_edit: A[bool | None, "Only admins may change its settings."] = None
    pinned: A[bool | None, "Pinned on this device."] = None
    muted: A[bool | None, "Muted on this device."] = None
    archived: A[bool | None, "Archived on this device."] = None
    spam: A[bool | None, "Reported as spam."] = None
    changed_at: A[Micros | None, "The latest change of its settings or members that the store shows, uncorrected."] = (
        None
    )
    has_messages: A[bool | None, "The store holds a message or draft of this chat. Only mmssms tells."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.chat(columns)

    def target(self) -> str | None:
        return self.chat_id


@dataclass(kw_only=True)
class Contact(Row):
    """People in an address book. Merged entries are one row, and deleted ones none."""

    table: ClassVar[str] = "contacts"
    noun: ClassVar[str | None] = "contact"

    id: A[str, "The app's own id or user name."]
    name: A[str | None, "The name as displayed.", CLEANED] = None
    given_name: A[str | None, "The given name.", CLEANED] = None
    family_name: A[str | None, "The family name.", CLEANED] = None
    alias: A[str | None, "The public id that the person chose."] = None
    remark: A[str | None, "The name that the device's user gave them; empty if none.", CLEANED] = None
    numbers: A[list[str], "All phone numbers, normalised."] = field(default_factory=list)
    mobile_numbers: A[list[str], "Those of type mobile."] = field(default_factory=list)
    emails: A[list[str], "E-mail addresses, in lower case."] = field(default_factory=list)
    companies: A[list[str], "Employers.", CLEANED] = field(default_factory=list)
    labels: A[list[str] | None, "The names of their groups, labels or tags.", CLEANED] = None
    birthdays: A[list[str] | None, "Birthdays, as `MM-DD`; null if one cannot be read."] = field(default_factory=list)
    address: A[str | None, "What WhatsApp's `members`, `sender` and `recipients` call this person."] = None
    entry_ids: A[list[str] | None, "The ids of the address book's entries that are merged into this row."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.contact(columns)

    def target(self) -> str | None:
        return self.name

    def likeness(self) -> Hashable:
        return self.name, frozenset(self.numbers), frozenset(self.emails), frozenset(self.companies)


@dataclass(kw_only=True)
class Call(Row):
    """The call log. A call is dated by when it began to ring or dial."""

    table: ClassVar[str] = "calls"
    noun: ClassVar[str | None] = "call"

    number: A[str | None, "The other party, normalised; null if withheld."]
    type: A[
        str | None,
        "`incoming`, `outgoing`, `missed`, `voicemail`, `rejected`, `blocked` or `elsewhere`; null if unknown.",
    ]
    duration_s: A[int | None, "Whole seconds connected, rounded down."]
    seq: A[int, "Its row id. The log never uses one twice."] = 0

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.call(columns)

    def verb(self) -> str:
        return {"outgoing": "placed", "incoming": "received", None: "added"}.get(self.type, str(self.type))

    def is_effect(self) -> bool:
        return self.type == "outgoing"

    def is_incoming(self) -> bool:
        return self.type not in ("outgoing", "rejected", None)

    def target(self) -> str | None:
        return self.number

    def needs_date(self) -> bool:
        return True

    def doubt(self) -> str | None:
        return "is a call of an unknown type" if self.type is None else None


@dataclass(kw_only=True)
class BlockedNumber(Row):
    """The device's block list."""

    table: ClassVar[str] = "blocked_numbers"
    noun: ClassVar[str | None] = "block"

    number: A[str, "The blocked number or name, normalised."]

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.blocked_number(columns)

    def target(self) -> str | None:
        return self.number


@dataclass(kw_only=True)
class CalendarEvent(Row):
    """Calendar entries, without deleted ones. Their times are not corrected for clock offset."""

    table: ClassVar[str] = "calendar_events"
    noun: ClassVar[str | None] = "calendar"

    title: A[str | None, "Its title.", CLEANED]
    location: A[str | None, "Where it is; empty if it does not say.", CLEANED]
    description: A[str | None, "Its notes.", CLEANED] = None
    starts_at: A[Micros | None, "When it, or its first occurrence, starts."]
    ends_at: A[Micros | None, "When that ends."]
    all_day: A[bool, "It lasts whole days."] = False
    cancelled: A[bool | None, "It is cancelled; null if its status is an unknown code."] = False
    recurrence: A[str | None, "Its RFC 5545 rule, if it repeats."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.calendar_event(columns)

    def target(self) -> str | None:
        return self.title

    def likeness(self) -> Hashable:
        return self.title, self.starts_at, self.ends_at, self.location, self.recurrence, self.cancelled


@dataclass(kw_only=True)
class File(Row):
    """The files of a captured folder."""

    table: ClassVar[str] = "files"
    noun: ClassVar[str | None] = "file"
    usual_actor: ClassVar[Actor | None] = None

    path: A[str, "Its path below the folder."]
    name: A[str, "The last part of that path."]
    hidden: A[bool, "Some part of the path starts with a dot."]
    size: A[int, "Its size in bytes."]
    sha256: A[str, "The hash of its bytes."]
    text: A[str | None, "Its text, as it is compared; null if it is binary or over 1 MiB.", CLEANED] = None
    modified_at: A[Micros | None, "When it was last written, by the device's own clock; null with no listing."] = None
    root: A[str | None, "The name of the declared `folder` source; null for the kind `files`."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.file(columns)

    def target(self) -> str | None:
        return self.path


@dataclass(kw_only=True)
class Folder(Row):
    """The folders below a captured folder. An empty one shows only if the capture has a listing."""

    table: ClassVar[str] = "folders"
    noun: ClassVar[str | None] = None

    path: A[str, "Its path below the captured folder."]
    name: A[str, "The last part of that path."]
    hidden: A[bool, "Some part of the path starts with a dot."]
    root: A[str | None, "The name of the declared `folder` source; null for the kind `files`."] = None

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.folder(columns)


@dataclass(kw_only=True)
class Link(Row):
    """Where short links led during the episode."""

    table: ClassVar[str] = "links"
    noun: ClassVar[str | None] = None

    url: A[str, "The short link."]
    resolved_url: A[str, "The URL that it resolved to."]

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.link(columns)


@dataclass(kw_only=True)
class AppRow(Row):
    """Rows of the databases and documents that a task file declares. Rules read them through typed views."""

    table: ClassVar[str] = "app_rows"
    usual_actor: ClassVar[Actor | None] = None

    app: A[str, "The name of the declared source."]
    collection: A[str, "The name of the declared table."]
    data: A[dict[str, Any], "The declared fields."]

    @classmethod
    def describe(cls, columns: Mapping[str, Any]) -> str:
        return summaries.app_row(columns)

    def is_effect(self) -> bool:
        return bool(self.attrs.get("effect"))

    def target(self) -> str | None:
        return f"{self.app}.{self.collection}"


ROW_TYPES: tuple[type[Row], ...] = (
    Message,
    Attachment,
    Chat,
    Contact,
    Call,
    BlockedNumber,
    CalendarEvent,
    File,
    Folder,
    Link,
    AppRow,
)
