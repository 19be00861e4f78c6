"""Finds a contact's labels in `extra_buffer`, the protobuf message in which WeChat 4.x keeps them.

Encoding: https://protobuf.dev/programming-guides/encoding/
"""

_LABELS_FIELD = 30
_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}


def label_ids(buffer: bytes) -> bytes:
    """Gives the comma-separated label ids. Raises ValueError.

    The bytes of their field's tag also occur inside other fields, so every field is walked.
    """
    found = []
    position = 0
    while position < len(buffer):
        tag, position = _varint(buffer, position)
        field, wire_type = divmod(tag, 8)
        if wire_type == _LENGTH_DELIMITED:
            length, start = _varint(buffer, position)
            position = start + length
            if field == _LABELS_FIELD:
                found.append(buffer[start:position])
        elif wire_type == _VARINT:
            _, position = _varint(buffer, position)
        elif wire_type in _FIXED_BYTES:
            position += _FIXED_BYTES[wire_type]
        else:
            raise ValueError("extra_buffer is not protobuf")
    if position > len(buffer):
        raise ValueError("extra_buffer is cut short")
    return b",".join(found)


def _varint(buffer: bytes, position: int) -> tuple[int, int]:
    """Gives the number at a position, and the position after it."""
    value = 0
    for index, byte in enumerate(buffer[position : position + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("extra_buffer is cut short")
