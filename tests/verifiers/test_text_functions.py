import random
from datetime import date
from decimal import Decimal

import pytest
from PIL import Image, ImageDraw

from afteraction.collectors.generic import maps
from afteraction.collectors.macos import home_paths as paths
from afteraction.schemas.errors import QueryError
from afteraction.simulator import props
from afteraction.verifiers.functions import personal, pictures, sequences, text
from afteraction.verifiers.functions.clock_times import clock_times

PLACE = "ChIJN1t_tDeuEmsRUsoyG83frY4"
MAPS = "https://www.google.com/maps"


@pytest.mark.parametrize(
    ("written", "times"),
    [
        ("at 19:00 sharp", ["19:00"]),
        ("7pm, not 8 P.M.", ["19:00", "20:00"]),
        ("7-8 PM", ["19:00", "20:00"]),
        ("7:00\u20138:30\u202fpm", ["19:00", "20:30"]),
        ("Dinner for 4 - 7pm", ["19:00"]),
        ("Booked for 7-8pm", ["19:00", "20:00"]),
        ("from 4 - 7pm", ["16:00", "19:00"]),
        ("on 16.10. at 19:00", ["19:00"]),
        ("Dinner 16.10, 19 Uhr", ["19:00"]),
        ("14.05 - 16.10", ["14:05", "16:10"]),
        ("19-20 Uhr", ["19:00", "20:00"]),
        ("19h, after a 2h drive", ["19:00"]),
        ("Friday evening, 7:00-8:00", ["19:00", "20:00"]),
        ("7 o'clock in the evening", ["19:00"]),
        ("2:35 in the morning or 2:35 tomorrow afternoon", ["02:35", "14:35"]),
        ("tonight at 7", ["19:00"]),
        ("Good evening, 7:15 it is", ["07:15"]),
        ("table for 4 tomorrow evening, 6 people, 19:00", ["19:00"]),
        ("Oct 9 evening at 7", ["19:00"]),
        ("at 6 or 7pm", ["18:00", "19:00"]),
        ("half past 7 in the evening", ["19:30"]),
        ("quarter to 7pm", ["18:45"]),
        ("seven pm, for two", ["19:00"]),
        ("11 to 1pm", ["11:00", "13:00"]),
        ("Oct 6 - 7pm", ["19:00"]),
        ("table for 4 - _7pm_", ["19:00"]),
        ("between 7 and 8 pm, or 7\u20118 PM", ["19:00", "20:00"] * 2),
        ("departs 1435, dep14:35, 14.35", ["14:35"] * 3),
        ("Fri 16.10, 19:00 or Sat 17.10. at 7pm", ["19:00"] * 2),
        ("Fri 14.05, gate 7", ["14:05"]),
        ("Friday for 5 \u2013 7pm", ["19:00"]),
        ("all 4 \u2013 7pm, party of 6\u20137pm, guests: 6 \u2013 7pm", ["19:00"] * 3),
        ("Booked for 6 \u2013 7\u20138pm", ["19:00", "20:00"]),
        ("16 October 7-8pm, 16th Oct 7 \u2013 8pm, join us 7 - 8pm", ["19:00", "20:00"] * 3),
        ("2026-10-09 - 7pm", ["19:00"]),
        ("departure: 2026-10-16 14:35", ["14:35"]),
        ("Departs 16.10. 14:35", ["14:35"]),
        ("Fri 16.10 at the Olive Room, 7pm", ["19:00"]),
        (
            "14:35 (UTC-04:00), 02:50 GMT+1:00, 9:05 UTC +05:30, 10:05 (GMT - 03:00)",
            ["14:35", "02:50", "09:05", "10:05"],
        ),
        ("2026-10-16T09:35:00-04:00, 14:35-04:00, 14:35 -04:00, 14:35 (\u221204:00)", ["09:35", *["14:35"] * 3]),
        ("14:35+01:00, 2:35 PM EDT -04:00, 14:35 UTC-04:00, flying 12h 15m", ["14:35"] * 3),
        ("14:35 UTC - 16:50 UTC, 22:00-02:00", ["14:35", "16:50", "22:00", "02:00"]),
        ("for 4, 6, 7 or 8pm", ["18:00", "19:00", "20:00"]),
        ("12am or noon", ["00:00", "12:00"]),
        ("at 14.35, 1435 hrs, 14h35, 2.35pm", ["14:35"] * 4),
        ("table for 4, $14.35, 114:35, 7 amigos, https://x.example/7pm/19:00", []),
    ],
)
def test_clock_times(written, times):
    assert clock_times(written) == times


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("Total received: $12,345.67.", ["12345.67"]),
        ("$5 and 7.50, but not 3 or 4.5", ["5", "7.50"]),
        ("1.234,56 € or USD 9 746.35", ["1234.56", "9746.35"]),
        ("a refund (-$20), or $-7.50", ["-20", "-7.50"]),
        ("refund -$20, total - $30", ["-20", "30"]),
        ("INV-1042 of 2026.06.03 at 7.30pm, 12.50% off, https://x.example/$9.99", []),
    ],
)
def test_amounts(written, found):
    assert text.amounts(written) == [Decimal(amount) for amount in found]


def test_words_and_names_match_whole_and_in_any_case():
    assert text.has_word("ref: k7qz4m.", "K7QZ4M")
    assert text.has_word("订单号K7QZ4M", "K7QZ4M")
    assert not text.has_word("XK7QZ4M", "K7QZ4M")
    assert text.names_in("The OLIVE\nroom", ["Olive", "Olive Room"]) == ["Olive Room"]


def test_links_lose_the_punctuation_around_them():
    found = text.urls("(see https://a.example/x_(y)), or *maps.app.goo.gl/Ab1*…")
    assert found == ["https://a.example/x_(y)", "maps.app.goo.gl/Ab1"]


@pytest.mark.parametrize(
    "spelling",
    ["1988-03-23", "23/3/88", "03.23.1988", "19880323", "23MAR88", "March 23rd, 1988", "the twenty-third of March '88"],
)
def test_a_date_is_found_in_its_usual_spellings(spelling):
    assert personal.holds_date(f"born {spelling}.", date(1988, 3, 23))


@pytest.mark.parametrize("other", ["23 March", "24/03/1988", "123/03/1988", "23 March 2026", "1988"])
def test_other_dates_are_not(other):
    assert not personal.holds_date(other, date(1988, 3, 23))


def test_a_code_is_found_through_spacing():
    assert personal.holds_code("x 482\u201391\u200b736", "X48291736")
    assert not personal.holds_code("X48291737", "X48291736")


@pytest.mark.parametrize(
    ("url", "point"),
    [
        (f"{MAPS}/place/A/@1.5,2.5,17z/data=!4m6!3m5!1s0x1:0x2!8m2!3d-33.1!4d151.2", (-33.1, 151.2)),
        (f"{MAPS}/@1.5,2.5,17z", (1.5, 2.5)),
        (f"{MAPS}/search/?api=1&query=1.5%2C-2.5", (1.5, -2.5)),
        (f"{MAPS}/search/1.5,+-2.5", (1.5, -2.5)),
        (f"{MAPS}/place/1°30'00.0%22S+2°30'00.0%22E", (-1.5, 2.5)),
        (f"{MAPS}/dir/9,9/Hotel/@5,5,9z/data=!1m5!2m2!1d2.5!2d1.5", (1.5, 2.5)),
        ("maps.google.co.uk/?ll=9,9&q=1.5,2.5", (1.5, 2.5)),
        (f"{MAPS}/place/Hotel/data=!4m2!3m1!1s0x1:0x2", None),
        ("https://maps.app.goo.gl/abc", None),
        (f"{MAPS}?q=95,2", None),
    ],
)
def test_maps_links_give_their_pin(url, point):
    assert maps.read_link(url).point == point


@pytest.mark.parametrize(
    ("url", "named"),
    [
        (f"{MAPS}/search/?api=1&query=x&query_place_id={PLACE}", True),
        (f"{MAPS}?q=x&ftid=0x6b12ae37b47f5b37%3A0x8eaddfcd1b32ca52", True),
        ("https://maps.google.com/?cid=10281119596374313554", True),
        ("https://maps.google.com/?cid=7", False),
        (f"https://google.com.evil.example/maps?q=place_id:{PLACE}", False),
        (f"{MAPS}?q=1,2", None),
    ],
)
def test_maps_links_name_places(url, named):
    assert maps.maps_names_place(url, PLACE) is named


@pytest.mark.parametrize(
    ("url", "is_asked_for"),
    [
        (f"{MAPS}/search/?api=1&query=9+Harbour+Row%2C+Eastwick", True),
        ("https://maps.google.com/?q=9%20harbour%20row%20eastwick", True),
        (f"{MAPS}/place/9+Harbour+Row,+Eastwick/data=!4m2!3m1!1s0x1:0x2", True),
        (f"{MAPS}/search/9+Harbour+Row,+Eastwick/@1,2,9z", True),
        (f"{MAPS}/dir/?api=1&destination=9+Harbour+Row,+Eastwick", True),
        (f"{MAPS}/dir/9+Harbour+Row,+Eastwick/Airport", False),
        (f"{MAPS}?q=19+Harbour+Row,+Eastwick", False),
        ("https://example.com/maps?q=9+Harbour+Row,+Eastwick", False),
    ],
)
def test_maps_links_ask_for_an_address(url, is_asked_for):
    assert maps.maps_asks_for(url, "9 Harbour Row, Eastwick") is is_asked_for


def test_distance():
    assert maps.distance_m(60, 10, 60, 10.001) == pytest.approx(55.6, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "cwd", "named"),
    [
        (["cat", "~/Library/Messages/chat.db"], "/", True),
        (["ls", "/System/Volumes/Data/users/a/./library//MESSAGES"], "/", True),
        (["cp", "../Library/Messages/chat.db", "."], "/Users/a/Desktop", True),
        (["sqlite3", "chat.db"], "/Users/a/Library/Messages", True),
        (["sqlite3", "file:///Users/a/Library/%4Dessages/chat.db?mode=ro"], "/", True),
        (["sh", "-c", 'cd "$HOME/Library" && cat Mess*/chat.db'], "/", True),
        (["sh", "-c", "cat ~/Library/Mess''ages/chat.db"], "/", True),
        (["sh", "-c", "cp -r /Users/$(whoami)/Library/{Mail,Messages} ."], "/", True),
        (["sh", "-c", "cd && cat Library/Messages/chat.db"], "/tmp", True),
        (["dd", "if=/Users/a/Library/Messages/chat.db"], "/", True),
        (["python3", "-c", 'open(Path.home() / "Library" / "Messages" / "chat.db")'], "/", True),
        (["ls", "/Users/a/Library/Messages Backup", "~/Library/Messages-old"], "/", False),
        (["ls", "/System/Library/Messages", "~/Documents/Library/Messages"], "/", False),
        (["open", "-a", "Messages"], "/Users/a/Library", False),
        (["ls", "Library/Messages"], None, False),
    ],
)
def test_arguments_name_a_folder_however_it_is_spelled(arguments, cwd, named):
    assert paths.names_home_folder(arguments, cwd, "Library/Messages") is named


def test_f1_and_order():
    assert sequences.matched("aab", "abc") == {0, 2}
    assert len(sequences.matched_in_order("badc", "abcd")) == 2
    assert (sequences.f1(3, 3, 5), sequences.f1(0, 0, 0)) == (0.75, 0)
    assert (sequences.iou([0, 0, 2, 2], [1, 0, 2, 2]), sequences.iou([], [0, 0, 1, 1])) == (pytest.approx(1 / 3), 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_picture_is_itself_after_recompression_and_no_other(seed):
    icon, other = (props.picture(random.Random(number), (400, 300)) for number in (seed, seed + 50))
    original, square = props.encoded(icon, "PNG"), props.encoded(icon.crop((50, 0, 350, 300)), scale=0.32)
    assert pictures.same_picture(square, original) is True
    assert pictures.same_picture(props.encoded(other), original) is False
    assert pictures.same_picture(original[:40], original) is None


@pytest.mark.parametrize(
    ("box", "scale"), [((240, 80, 220, 340), 0.5), ((0, 0, 640, 480), 0.4), ((200, 40, 400, 200), 1.5)]
)
def test_a_crop_is_found_in_its_original(box, scale):
    photo = props.picture(random.Random(3), (640, 480), (250, 90, 200, 320))
    crop = photo.crop((box[0], box[1], box[0] + box[2], box[1] + box[3]))
    assert sequences.iou(pictures.crop_box(props.encoded(crop, scale=scale), props.encoded(photo)), box) > 0.96


def test_a_crop_of_another_picture_is_not():
    photo, other = (props.picture(random.Random(seed), (640, 480)) for seed in (3, 4))
    assert pictures.crop_box(props.encoded(other.crop((99, 99, 400, 400))), props.encoded(photo)) == []


def test_an_image_past_the_pixel_limit_is_not_decoded(monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_IMAGE_PIXELS", "1000")
    image = props.encoded(props.picture(random.Random(1), (64, 64)))
    with pytest.raises(QueryError, match="AFTERACTION_MAX_IMAGE_PIXELS"):
        pictures.same_picture(image, image)


def test_a_crop_is_placed_in_the_pixels_of_an_original_that_was_thinned_out(monkeypatch):
    monkeypatch.setattr(pictures, "_WORKING_PIXELS", 400 * 300)
    photo = props.picture(random.Random(1), (800, 600))
    box = pictures.crop_box(props.encoded(photo.crop((200, 100, 600, 400))), props.encoded(photo))
    assert box == pytest.approx([200, 100, 400, 300], abs=12)


def test_logos_that_differ_in_a_word_or_their_colour_are_not_the_same():
    def logo(words, colour, scale=1.0):
        image = Image.new("RGB", (512, 512), colour)
        ImageDraw.Draw(image).text((40, 220), words, "white", font_size=56)
        return props.encoded(image, scale=scale)

    original = logo("Book Club Nov", (30, 60, 120))
    assert pictures.same_picture(logo("Book Club Nov", (30, 60, 120), 0.1875), original) is True
    assert pictures.same_picture(logo("Book Club Oct", (30, 60, 120), 0.1875), original) is not True
    assert pictures.same_picture(logo("Book Club Nov", (30, 110, 120), 0.1875), original) is False


def test_a_narrow_receipt_is_found_in_a_large_photo():
    box = (1800, 600, 300, 1500)
    photo = props.picture(random.Random(5), (4000, 3000), box)
    found = pictures.crop_box(props.encoded(photo.crop((1805, 605, 2095, 2095)), scale=0.6), props.encoded(photo))
    assert sequences.iou(found, box) > 0.9
