"""Reads TDLib's `message` object and its content.

Schema: https://github.com/tdlib/td/blob/master/td/generate/scheme/td_api.tl
"""

import re

from afteraction.collectors.chat.entries import distinct, present
from afteraction.collectors.chat.node import Node
from afteraction.collectors.chat.telegram import rich_text
from afteraction.collectors.chat.telegram.facts import Content, new_message
from afteraction.collectors.source import Source
from afteraction.schemas.rows import Attachment, Direction, Kind, Message, Status
from afteraction.schemas.times import SECOND_US

# For each content that carries a file: the field that describes it, and the field in there that is the file.
_FILE_FIELDS = {
    "messageAnimation": ("animation", "animation"),
    "messageAudio": ("audio", "audio"),
    "messageDocument": ("document", "document"),
    "messagePhoto": ("photo", "photo"),
    "messageSticker": ("sticker", "sticker"),
    "messageVideo": ("video", "video"),
    "messageVideoNote": ("video_note", "video"),
    "messageVoiceNote": ("voice_note", "voice"),
}
# What a person can send besides text and files. TDLib calls unsupported whatever is newer than itself.
_OTHER_TYPES = frozenset(
    {"messageLocation", "messageLiveLocation", "messageVenue", "messageContact", "messageDice", "messageStakeDice"}
    | {"messageGame", "messagePoll", "messageStory", "messageInvoice", "messageChecklist", "messageGiveaway"}
    | {"messageGiveawayWinners", "messageUnsupported"}
)
_SENDING_STATES: dict[str | None, Status] = {
    "messageSendingStatePending": "queued",
    "messageSendingStateFailed": "failed",
}
# Nothing but its type marks a service message.
_SERVICE_TYPE = re.compile(
    r"message(?:Chat[A-Z]|(?:BasicGroup|Supergroup)ChatCreate|PinMessage|ScreenshotTaken|ContactRegistered|Call$"
    r"|GroupCall|(?:Invite)?V(?:ideo|oice)Chat|ForumTopic|CustomServiceAction|GameScore|Payment|Gift|PremiumGiftCode"
    r"|(?:Refunded)?UpgradedGift|Giveaway(?:Created|Completed|PrizeStars)|Suggest|Users?Shared|BotWriteAccessAllowed"
    r"|WebAppData|WebsiteConnected|PassportData|ProximityAlertTriggered|PaidMessage|DirectMessagePriceChanged"
    r"|ChecklistTasks)"
)
_TEXT_FIELDS = frozenset(
    {"text", "url", "title", "description", "file_name", "question", "address"}
    | {"first_name", "last_name", "phone_number", "vcard"}
)


def read_message(node: Node, ref: str, source: Source) -> tuple[Message, Content]:
    """Reads a `message` into its row and its content. Raises ValueError if it is not a whole message."""
    chat_id = node.required_integer("chat_id")
    message_id = node.required_integer("id")
    content = read_content(node.child("content"), source)
    sender = _sender(node)
    message = new_message(ref, chat_id, message_id, _direction(node, sender, source), sender, content)
    if sending := node.child("sending_state"):
        message.status = _SENDING_STATES.get(sending.text("@type"))
    elif node.has("scheduling_state"):
        message.status = "scheduled"
    message.device_time = node.time("date", SECOND_US)
    message.edited_at = node.time("edit_date", SECOND_US)
    message.scheduled_for = node.child("scheduling_state").time("send_date", SECOND_US)
    message.forwarded = node.has("forward_info")
    message.attrs = present(
        content_type=node.child("content").text("@type"), album_id=_decimal(node.integer("media_album_id"))
    )
    _fill_reply(message, node)
    return message, content


def _decimal(number: int | None) -> str | None:
    return str(number) if number else None


def _sender(node: Node) -> int | None:
    # The field was `sender_user_id` before TDLib 1.7, and `sender` until 1.8.
    sender = node.child("sender_id") or node.child("sender")
    return sender.integer("user_id") or sender.integer("chat_id") or node.integer("sender_user_id")


def _direction(node: Node, sender: int | None, source: Source) -> Direction | None:
    is_outgoing = node.flag("is_outgoing")
    if is_outgoing is None:
        return "out" if sender and str(sender) == source.account else None
    return "out" if is_outgoing else "in"


def _fill_reply(message: Message, node: Node) -> None:
    """Sets what the message replies to. Across chats the ids may be 0, and only the origin tells."""
    if reply := node.child("reply_to"):
        origin = reply.child("origin")
        author = origin.integer("sender_user_id") or origin.integer("sender_chat_id") or origin.integer("chat_id")
        message.reply_to = _decimal(reply.integer("message_id"))
        message.reply_to_chat = _decimal(reply.integer("chat_id"))
        message.reply_to_sender = _decimal(author)
        message.reply_to_time = reply.time("origin_send_date", SECOND_US)
        message.other_texts = distinct(reply.child("quote").strings({"text"}))
    elif replied_id := node.integer("reply_to_message_id"):
        # Versions with no `reply_in_chat_id` could reply only within a chat.
        in_chat = node.integer("reply_in_chat_id")
        message.reply_to = str(replied_id)
        message.reply_to_chat = message.chat_id if in_chat is None else _decimal(in_chat)


def read_content(node: Node, source: Source) -> Content:
    """Reads a `MessageContent`. Raises ValueError."""
    content_type = node.text("@type")
    if not content_type:
        raise ValueError("the message has no content")
    if content_type == "messageRichMessage":
        return _rich_content(node.child("message"))
    body = _body(node, content_type)
    other_texts = [text for text in distinct(node.strings(_TEXT_FIELDS)) if text != body]
    attachment = _attachment(node, content_type, source) if content_type in _FILE_FIELDS else None
    return Content(_kind(content_type), body, other_texts, attachment)


def _rich_content(rich: Node) -> Content:
    if not rich.has("blocks"):
        raise ValueError("the rich message has no blocks")
    return Content(
        kind="media" if rich_text.has_media(rich) else "text",
        body=rich_text.plain_text(rich),
        other_texts=distinct(rich.strings(_TEXT_FIELDS - {"text"})),
        # Of a long one, updates carry only the start.
        truncated=rich.flag("is_full") is False,
    )


def _kind(content_type: str) -> Kind | None:
    if content_type in ("messageText", "messageAnimatedEmoji"):
        return "text"
    if content_type == "messageDocument":
        return "file"
    if content_type in _FILE_FIELDS or content_type.startswith(("messageExpired", "messagePaidMedia")):
        return "media"
    if content_type in _OTHER_TYPES:
        return "other"
    return "system" if _SERVICE_TYPE.match(content_type) else None


def _body(node: Node, content_type: str) -> str | None:
    if content_type == "messageUnsupported":
        return None
    if content_type == "messageAnimatedEmoji":
        return node.text("emoji")
    if content_type == "messageText":
        return node.child("text").text("text")
    caption = node.child("caption").text("text")
    # A type that is not known may keep its text anywhere.
    return caption if _kind(content_type) is None else caption or ""


def _attachment(node: Node, content_type: str, source: Source) -> Attachment:
    description_field, file_field = _FILE_FIELDS[content_type]
    description = node.child(description_field)
    # A photo comes in several sizes, the largest last.
    file = (description.children("sizes") or [description])[-1].child(file_field)
    stored_path = file.child("local").text("path") or None
    captured = source.files.find(stored_path) if source.files and stored_path else None
    return Attachment(
        ref=description.ref,
        key="",
        message_ref="",
        usage="sticker" if content_type == "messageSticker" else "attachment",
        name=description.text("file_name") or None,
        stored_path=stored_path,
        mime_type=description.text("mime_type") or None,
        size=file.integer("size") or None,
        sha256=captured.sha256 if captured else None,
    )
