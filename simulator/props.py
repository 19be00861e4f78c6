"""The people, chatter, pictures and documents that episodes are furnished with. All are made up."""

import base64
import hashlib
import io
import random
import struct

from PIL import Image, ImageDraw

_GIVEN = ("Ada", "Bo", "Cleo", "Dev", "Eli", "Fay", "Gus", "Hana", "Ivo", "Jun", "Kai", "Lena", "Milo", "Nia", "Oren")
_FAMILY = ("Abara", "Brook", "Costa", "Dunn", "Eze", "Frost", "Gill", "Hale", "Ito")
_OPENERS = ("Are we still on for", "Do not forget", "I just heard about", "Any news on", "Thanks again for")
_TOPICS = ("the weekend", "the garden", "that film", "lunch", "the boiler", "the match", "the school play")
_AREA_CODES = (202, 312, 415, 503, 617)

Box = tuple[int, int, int, int]


def people(rng: random.Random, count: int) -> list[tuple[str, str, str]]:
    """Each one's given name, family name and number, which is in the range kept for fiction."""
    names = rng.sample([(given, family) for given in _GIVEN for family in _FAMILY], count)
    numbers = rng.sample([f"+1{area}55501{last:02}" for area in _AREA_CODES for last in range(90)], count)
    return [(*name, number) for name, number in zip(names, numbers, strict=True)]


def numbers(rng: random.Random, count: int) -> list[str]:
    return [number for _, _, number in people(rng, count)]


def chatter(rng: random.Random) -> str:
    return f"{rng.choice(_OPENERS)} {rng.choice(_TOPICS)}{rng.choice('.?!')}"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def document(text: str) -> bytes:
    """The outline of a one-page PDF: enough to have a hash of its own."""
    return f"%PDF-1.4\n1 0 obj\n<< /Title ({text}) >>\nendobj\ntrailer\n<< /Info 1 0 R >>\n%%EOF\n".encode()


def place(rng: random.Random) -> tuple[str, str]:
    """A Google place ID, and the feature id that it encodes."""
    cell, cid = rng.getrandbits(63), rng.getrandbits(64)
    packed = struct.pack("<3sQBQ", b"\x0a\x12\x09", cell, 0x11, cid)
    return base64.urlsafe_b64encode(packed).decode().rstrip("="), f"{cell:#x}:{cid:#x}"


def picture(rng: random.Random, size: tuple[int, int], receipt: Box | None = None) -> Image.Image:
    def colour() -> tuple[int, ...]:
        return tuple(rng.randrange(256) for _ in range(3))

    image = Image.new("RGB", size, colour())
    draw = ImageDraw.Draw(image)
    for _ in range(24):
        x, y, radius = rng.randrange(size[0]), rng.randrange(size[1]), rng.randrange(size[0] // 30, size[0] // 5)
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour())
    if receipt:
        left, top, width, height = receipt
        draw.rectangle((left, top, left + width, top + height), "ivory")
        for y in range(top + 14, top + height - 14, 20):
            draw.rectangle((left + 12, y, left + rng.randrange(40, width - 60), y + 6), "dimgray")
            draw.rectangle((left + width - rng.randrange(25, 50), y, left + width - 12, y + 6), "black")
    return image


def encoded(image: Image.Image, form: str = "JPEG", scale: float = 1.0) -> bytes:
    """The picture as a file, rescaled and recompressed as an app would."""
    buffer = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale))).save(buffer, form, quality=70)
    return buffer.getvalue()
