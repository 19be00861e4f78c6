"""Reads TDLib's `message` object and its content.

Schema: https://github.com/tdlib/td/blob/master/td/generate/scheme/td_api.tl
"""

import re

from afteraction.collectors.chat.message_log import Node, distinct, present
from afteraction.collectors.chat.telegram.state import Content, Direction, Kind, Status, new_message
from afteraction.collectors.source import Source
from afteraction.schemas.rows import Attachment, Message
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
# Nothing but its type marks a service message. A type that is not listed counts as something that a person sent.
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
    """Raises ValueError if the object is not a whole message."""
    chat_id, message_id = node.required_integer("chat_id"), node.required_integer("id")
    content = read_content(node.child("content"), source)
    sender = _sender(node)
    message = new_message(ref, chat_id, message_id, _direction(node, sender, source), sender, content)
    message.status = _unsent_status(node) or message.status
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


def _unsent_status(node: Node) -> Status | None:
    if sending := node.child("sending_state"):
        return "failed" if sending.text("@type") == "messageSendingStateFailed" else "queued"
    return "scheduled" if node.has("scheduling_state") else None


def _fill_reply(message: Message, node: Node) -> None:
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
    content_type = node.text("@type")
    if not content_type:
        raise ValueError("the message has no content")
    body = _body(node, content_type)
    other_texts = [text for text in distinct(node.strings(_TEXT_FIELDS)) if text != body]
    attachment = _attachment(node, content_type, source) if content_type in _FILE_FIELDS else None
    return Content(_kind(content_type), body, other_texts, attachment)


def _kind(content_type: str) -> Kind:
    if content_type in ("messageText", "messageAnimatedEmoji"):
        return "text"
    if content_type == "messageDocument":
        return "file"
    if content_type in _FILE_FIELDS or content_type.startswith(("messageExpired", "messagePaidMedia")):
        return "media"
    return "system" if _SERVICE_TYPE.match(content_type) else "other"


def _body(node: Node, content_type: str) -> str | None:
    if content_type == "messageUnsupported":
        return None
    if content_type == "messageAnimatedEmoji":
        return node.text("emoji")
    if content_type == "messageText":
        return node.child("text").text("text")
    return node.child("caption").text("text") or ""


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
