"""Decodes the text of an MMS, whose character set is given by its IANA number.

Numbers: https://www.iana.org/assignments/character-sets
"""

import codecs

_CODECS = {
    3: "ascii",
    4: "iso8859-1",
    5: "iso8859-2",
    6: "iso8859-3",
    7: "iso8859-4",
    8: "iso8859-5",
    9: "iso8859-6",
    10: "iso8859-7",
    11: "iso8859-8",
    12: "iso8859-9",
    17: "shift_jis",
    18: "euc_jp",
    36: "cp949",
    38: "euc_kr",
    39: "iso2022_jp",
    106: "utf-8",
    111: "iso8859-15",
    113: "gbk",
    114: "gb18030",
    1000: "utf-16",
    1013: "utf-16-be",
    1014: "utf-16-le",
    1015: "utf-16",
    2025: "gb2312",
    2026: "big5",
    2084: "koi8_r",
    2250: "cp1250",
    2251: "cp1251",
    2252: "cp1252",
}


def codec_of(charset: int | None, data: bytes) -> str:
    """Names the codec for some bytes, UTF-8 if no character set is stated. Raises ValueError for an unknown one."""
    if not charset:
        return "utf-8"
    if charset not in _CODECS:
        raise ValueError(f"its character set, number {charset}, is unknown")
    has_byte_order_mark = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    if _CODECS[charset] == "utf-16" and not has_byte_order_mark:
        return "utf-16-be"
    return _CODECS[charset]


def header_text(stored: str, charset: int | None) -> str:
    """Decodes a subject or a file's name, which Android stores as its bytes, one Latin-1 character each.

    Some apps store the text itself, which is given back unchanged. Raises ValueError for an unknown character set.
    """
    try:
        data = stored.encode("latin-1")
        return data.decode(codec_of(charset, data))
    except UnicodeError:
        return stored
