import pytest

from afteraction.schemas import values


@pytest.mark.parametrize(
    ("written", "region", "normal"),
    [
        ("+1-555-0100", "US", "+15550100"),
        ("555-0100", "US", "+15550100"),
        ("sip:+13035550161@ims.example;user=phone", "US", "+13035550161"),
        ("3035550161/TYPE=PLMN", "US", "+13035550161"),
        ("15550100", "US", "+15550100"),
        ("+15550100", "GB", "+15550100"),
        ("(415) 555-0110", "US", "+14155550110"),
        ("1 555-521-5554", "US", "+15555215554"),
        ("\u202a+1 415\u2011555\u20110110\u202c", "US", "+14155550110"),
        ("020 7946 0018", "GB", "+442079460018"),
        ("555-17", "US", "55517"),
        ("ParcelCo", "US", "ParcelCo"),
        (" Leo@Example.com", "US", "leo@example.com"),
    ],
)
def test_addresses_normalise(written, region, normal):
    assert values.address(written, region) == normal


def test_text_is_folded_but_keeps_its_case_and_inner_spaces():
    assert values.clean_text(" \u201cCan\u2019t\u201d\u00a0 Cafe\u0301\n") == '"Can\'t"  Café'


def test_urls_lose_their_secrets():
    url = "https://me:pw@api.telegram.org/bot12:AAx/send?chat=7&access_token=s3#part"
    assert values.public_url(url) == "https://api.telegram.org/bot12:REDACTED/send?chat=7&access_token=REDACTED"


@pytest.mark.parametrize("path", ["/etc/passwd", "C:\\x", "a/../../b", "..\\b", ".", "a\0b"])
def test_paths_that_could_leave_a_bundle_are_refused(path):
    with pytest.raises(ValueError, match="path"):
        values.bundle_path(path)


def test_invisible_format_characters_are_dropped_before_anything_else():
    assert values.clean_text("\u200e 1\u200c2 Rue\u00ad Cafe\u200b\u0301\n\ufeff") == "12 Rue Caf\u00e9"
