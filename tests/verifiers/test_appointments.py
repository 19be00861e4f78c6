from datetime import datetime

import pytest

from afteraction.verifiers.functions.appointments import gives_time, times_offered

FRIDAY_AT_SEVEN = datetime.fromisoformat("2026-10-16T19:00")
WEDNESDAY = datetime.fromisoformat("2026-10-14T11:00")


@pytest.mark.parametrize(
    "text",
    [
        "Dinner Friday at 7:00",
        "Booked today: Friday 7pm",
        "7pm, I booked it today",
        "Let me know by Thursday. Dinner at 7pm",
        "Friday at 7 at the usual place",
        "See you at seven!",
        "Fri 7-8",
        "7 o'clock on Friday",
        "Freitag, 16.10. um 19 Uhr",
        "Friday, October 16, 2026, 7:00\u20138:00 PM",
        "Fri 16 Oct 19:00",
        "Fri 16.10.2026, 19:00",
        "7pm on Oct 16, 2030 Alder St",
        "Friday 16 October 7-8pm",
        "Friday 7-8pm Oct 16",
        "We'll be 6 \u2013 7pm",
        "10/16 at 7pm",
        "16/10/2026 19h",
        "2026-10-16T19:00:00-04:00",
        "Friday the 16th, 7pm",
        "Oct 16 \u2013 7pm",
        "The day after tomorrow at 7pm",
        "Table for 6 \u2013 7pm",
        "Reservation for 7 \u2013 8pm",
        "Dinner x4 \u2013 7pm",
        "Tisch f\u00fcr 4 \u2013 19 Uhr",
        "Friday 7ish (3/4)",
        "At 5 Alder St, 7pm",
        "Friday 7-8pm (kitchen closes at 10pm; Ben is away on Saturday)",
        "Saturday doesn't work, so 7pm on Friday",
        "Not Saturday: Friday at 7pm",
        "Friday at 7pm instead of Saturday",
        "7pm Friday not Saturday",
        "7pm. Ben is away on Saturday and Sunday",
        "Moved from Saturday to Friday, 7pm",
        "I booked today for Friday at 7pm",
        "Friday 7pm. Ben flies on Saturday",
        "Friday 7pm. Please reply by Thursday",
        "Friday 7pm, and brunch on Sunday at 11am",
        "7pm on the sun terrace, 2nd floor, rated 4.5/5, open 24/7",
    ],
)
def test_these_give_the_time(text):
    assert gives_time(text, FRIDAY_AT_SEVEN, WEDNESDAY) is True


@pytest.mark.parametrize(
    "text",
    [
        "Friday, as agreed, for 7 people",
        "Friday 7:00 AM",
        "Booked today at 7pm",
        "Everyone is free Saturday: 7pm",
        "Booked for today, 7pm",
        "Friday morning, 7:00",
        "Friday at 8, not 7pm",
        "Booked for 6-7pm",
        "from 4 \u2013 7pm",
        "Dinner is on Saturday at 7pm",
        "7pm at the usual place on Thursday",
        "sat 7pm",
        "Sat. 7pm",
        "7 on Saturday evening",
        "Saturday evening at 7",
        "Saturday, 7pm",
        "Time: 7pm\nDate: Saturday",
        "7pm (Saturday)",
        "Dinner is on Saturday. 7pm sharp",
        "Fri Dinner: Saturday 7pm",
        "Friday 23 October at 7pm",
        "Friday 16 October 2027 at 7pm",
        "16/10/2025 at 7pm",
        "Friday, Oct 23, 7pm",
        "Friday the 23rd at 7pm",
        "17.10. 19:00",
        "10/17 at 7pm",
        "2026-10-17 19:00",
        "Samstag 19 Uhr",
        "Tomorrow at 7pm",
        "Tonight at 7",
        "Friday or Saturday at 7pm",
        "Friday 7pm or Saturday 7pm",
        "Friday is out, so Saturday at 7pm",
        "Saturday at 7pm, not Friday",
        "Saturday 7pm not Friday",
        "Not Friday: Saturday at 7pm",
        "Moved from Friday to Saturday, 7pm",
        "Don't forget dinner on Saturday at 7pm",
        "Saturday at 7pm, if nobody minds",
        "Saturday at 7pm if nobody is busy",
        "_Saturday_ 7pm",
        "19:00 - 20:00 on Saturday",
        "7pm or 8pm on Saturday",
        "7pm, 17.10.",
        "Let's eat out on Saturday at 7pm",
    ],
)
def test_these_do_not(text):
    assert gives_time(text, FRIDAY_AT_SEVEN, WEDNESDAY) is False


@pytest.mark.parametrize(
    "text", ["Booked for 6 \u2013 7pm", "Table for 7 \u2013 8:30pm", "7pm. Ben prefers Saturday", "Tomorrow at 7pm"]
)
def test_these_can_be_read_both_ways_in_a_message_with_no_date(text):
    assert gives_time(text, FRIDAY_AT_SEVEN, None) is None


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("for 4 on 16.10.", 0),
        ("7-8pm, which is 19:00\u201320:00, or 7:00 to 8:00 (UTC-04:00)", 1),
        ("between 7pm and 8pm, 19h-20h, 19-20 Uhr", 1),
        ("7 or 8pm", 2),
        ("19:00/20:00/21:00/22:00", 4),
        ("7am or 7pm", 2),
        ("7-8pm, 8pm-9pm or 5 to 6pm", 3),
        ("7, 8, 9 or 10pm", 4),
        ("7/8/9/10pm", 4),
        ("at 7, 8, 9 or 10", 4),
        ("19:00, 17:00, 18:00, 20:00 or 21:00", 5),
    ],
)
def test_times_are_counted_once_each_and_a_range_is_one(text, count):
    assert times_offered(text) == count
