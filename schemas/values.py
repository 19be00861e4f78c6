"""The one normaliser for each type of value. Evidence and answer keys pass through the same ones."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import urlsplit, urlunsplit

_FOLDED = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u00a0\u2007\u202f", " ")
)
_DIALLED = re.compile(r"(?:tel:)?\(?(\+?)([0-9()./\s\u2010-\u2015-]+)")
# RCS names a number as a SIP address at its carrier, and MMS appends the type of its network.
_WRAPPED_NUMBER = re.compile(r"sip:(\+[0-9]+)@\S+|(\+?[0-9]+)/TYPE=PLMN", re.IGNORECASE)
_LONGEST_SHORT_CODE = 6
_QUERY_VALUE = re.compile(r"(?<![^&;])([^=&;]*+=)[^&;]+")
_SECRET_NAME = re.compile(r"(?i)token|key|pass|pwd|secret|sig|auth|session|code|credential|jwt")
# Telegram's Bot API takes its token in the path.
_BOT_TOKEN = re.compile(r"(?i)(/bot[0-9]+(?::|%3A))[^/]+")


def clean_text(text: str) -> str:
    """Gives text as it is compared: NFC, trimmed, curly quotes and no-break spaces folded, nothing invisible."""
    if text.isascii():
        return text.strip()
    # An invisible character between a letter and its accent would keep NFC from joining them.
    visible = _without_format_characters(text)
    return unicodedata.normalize("NFC", visible).translate(_FOLDED).strip()


def _without_format_characters(text: str) -> str:
    """Drops Unicode's category Cf: zero-width characters, direction marks and soft hyphens, which survive copying."""
    if text.isprintable():
        return text
    invisible = [ord(character) for character in set(text) if unicodedata.category(character) == "Cf"]
    return text.translate(dict.fromkeys(invisible))


@lru_cache(maxsize=65536)
def address(written: str, region: str = "US") -> str:
    """A phone number in E.164, an e-mail address in lower case, and a short code or name as it stands."""
    bare = _without_format_characters(written).strip()
    if wrapped := _WRAPPED_NUMBER.fullmatch(bare):
        bare = wrapped[1] or wrapped[2]
    dialled = _DIALLED.fullmatch(bare)
    digits = re.sub(r"[^0-9]", "", dialled[2]) if dialled else ""
    if not dialled or not digits:
        return bare.lower() if "@" in bare else bare
    if not dialled[1] and len(digits) <= _LONGEST_SHORT_CODE:
        return digits
    return _e164(dialled[1], digits, region)


def _e164(plus: str, digits: str, region: str) -> str:
    import phonenumbers

    # Emulators use seven-digit numbers with no area code. phonenumbers reads 15550100 as +115550100.
    north_american = bool(plus) or phonenumbers.country_code_for_region(region) == 1
    if north_american and re.fullmatch(r"1[2-9][0-9]{6}", digits):
        return f"+{digits}"
    if north_american and not plus and len(digits) == 7:
        return f"+1{digits}"
    try:
        number = phonenumbers.parse(plus + digits, region)
    except phonenumbers.NumberParseException:
        return plus + digits
    if not phonenumbers.is_possible_number(number):
        return plus + digits
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def domain(host: str) -> str:
    """A host name in lower case and ASCII, without port, brackets or final dot."""
    name = host.strip().lower()
    if name.startswith("["):
        return name[1:].partition("]")[0]
    if name.count(":") == 1:
        name = name.partition(":")[0]
    if not name.isascii():
        try:
            name = name.encode("idna").decode()
        except UnicodeError:
            return name.rstrip(".")
    return name.rstrip(".")


def url_domain(url: str) -> str | None:
    """The host that a URL names, or None if it names none."""
    try:
        host = urlsplit(url).hostname
    except ValueError:
        return None
    return domain(host) if host else None


def public_url(url: str) -> str:
    """A URL without its user, password and fragment, and with the values of secret-looking parameters hidden."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return re.sub(r"(?<=//)[^/]*@", "", url.partition("?")[0])
    query = _QUERY_VALUE.sub(
        lambda pair: f"{pair[1]}REDACTED" if _SECRET_NAME.search(pair[1]) else pair[0], parts.query
    )
    path = _BOT_TOKEN.sub(r"\1REDACTED", parts.path)
    cleaned = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, query, ""))
    # Squid strips queries but leaves the question mark, which tells that there was one.
    return f"{cleaned}?" if url.endswith("?") and not query else cleaned


def base_name(path: str) -> str:
    """The last part of a POSIX or Windows path."""
    return path[max(path.rfind("/"), path.rfind("\\")) + 1 :]


def bundle_path(written: str) -> str:
    """A path inside a bundle, in NFC with forward slashes. Raises ValueError if it could lead outside."""
    path = unicodedata.normalize("NFC", written).replace("\\", "/")
    if path.startswith("/") or re.match(r"[A-Za-z]:", path):
        raise ValueError(f"the path {written!r} is absolute; write it relative to episode.json")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError(f"the path {written!r} has '..'; keep every file inside the bundle")
    if not parts or "\0" in path:
        raise ValueError(f"{written!r} is not the path of a file or folder")
    return "/".join(parts)


def file_name_for(name: str) -> str:
    """A name from a bundle, made fit to be the name of a file."""
    return re.sub(r"^[.-]|[^\w.-]", "_", name)[:120]
