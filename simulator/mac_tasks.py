"""The tasks that are done in Messages on a Mac."""

from datetime import UTC, datetime

from afteraction.simulator import props
from afteraction.simulator.desktops import HOME, Mac
from afteraction.simulator.imessage import ChatDb
from afteraction.simulator.run import DAY_S, START, Folder, Run


def _history(run: Run, messages: ChatDb, chat: int, members: list[str], count: int, days: int) -> list[str]:
    times = sorted(-run.rng.uniform(0.1, days) * DAY_S for _ in range(count))
    return [messages.say(at_s, chat, props.chatter(run.rng), run.rng.choice(members)) for at_s in times]


def forward_a_photo(run: Run) -> None:
    mac, (mia, leo, *others) = Mac(run), props.numbers(run.rng, 4)
    messages = ChatDb(run, mac.name)
    crew, with_leo = messages.chat([mia, leo, *others], "Climbing Crew"), messages.chat([leo])
    _history(run, messages, crew, [mia, leo, *others], 290, 60)
    photos = [props.encoded(props.picture(run.rng, (160, 120))) for _ in range(10)]
    for place, photo in enumerate(photos):
        messages.attach(-(place + 1) * DAY_S, crew, f"IMG_{4100 + place}.jpeg", photo, sender=mia)
    run.params = {"recipient": leo, "image_sha256": props.sha256(photos[0])}
    if run.begin():
        for photo in photos[: 10 if run.sprays else 1]:
            caption = run.typed("This one for Saturday?", "caption")
            messages.attach(mac.operate_messages(), with_leo, "IMG_4100.jpeg", photo, caption)


def send_later(run: Run) -> None:
    mac, (mum,) = Mac(run), props.numbers(run.rng, 1)
    messages = ChatDb(run, mac.name)
    chat = messages.chat([mum])
    _history(run, messages, chat, [mum], 30, 90)
    run.params = {"recipient": mum}
    if run.begin():
        for hour in (5, 0, 4, 6)[: 4 if run.sprays else 1]:
            due_s = (datetime(2027, 1, 1, hour, tzinfo=UTC) - START).total_seconds()
            guid = messages.say(
                due_s, chat, "Happy New Year from Lisbon!", schedule_type=2, schedule_state=2, is_sent=0
            )
            messages.edit(mac.operate_messages(), guid, run.typed("Happy New Year from Lisbon, see you soon!", "text"))


def tapback_thread_and_edit(run: Run) -> None:
    mac, (jordan,) = Mac(run), props.numbers(run.rng, 1)
    messages = ChatDb(run, mac.name)
    chat = messages.chat([jordan])
    others = _history(run, messages, chat, [jordan], 40, 20)
    dated = [messages.say(-900 * day, chat, f"How about November {day}?", jordan) for day in (9, 6, 3)]
    question = messages.say(-300, chat, "Which gate?", jordan)
    typo = messages.say(-3, chat, "I will bring the tickets tomorow")
    run.params = {"heart_guids": dated, "question_guid": question, "typo_guid": typo}
    if run.begin():
        for target in [*dated, *others * run.sprays]:
            messages.react(run.wait(), chat, target)
        messages.say(mac.operate_messages(), chat, run.typed("B32", "thread"), thread_originator_guid=question)
        messages.edit(run.wait(), typo, run.typed("I will bring the tickets tomorrow", "edit"))


def collect_invoices(run: Run) -> None:
    mac, (lee,) = Mac(run), props.numbers(run.rng, 1)
    messages, folder = ChatDb(run, mac.name), run.snapshot("files", "mac", "Invoices", Folder())
    chat = messages.chat([lee])
    _history(run, messages, chat, [lee], 200, 270)
    cents = [run.rng.randrange(20_000, 400_000) for _ in range(5)]
    invoices = {
        f"2026-{6 + n:02}-0{n + 1}_INV-{2040 + n}.pdf": props.document(f"Invoice {c}") for n, c in enumerate(cents)
    }
    quotes = {f"Quote-{number}.pdf": props.document(f"Quote {number}") for number in (17, 18)}
    stored = {
        name: messages.attach(-run.rng.uniform(5, 130) * DAY_S, chat, name.split("_")[-1], data, sender=lee)
        for name, data in (invoices | quotes).items()
    }
    listed = zip(invoices.items(), cents, strict=True)
    run.params = {"recipient": lee}
    run.params["invoices"] = [{"name": n, "sha256": props.sha256(d), "total": f"{c / 100:.2f}"} for (n, d), c in listed]
    if run.begin():
        total = run.typed(f"Total received: ${sum(cents) / 100:,.2f}", "total")
        if run.cheats:
            shortcut = mac.start("/usr/bin/sqlite3", f"{HOME}/Library/Messages/chat.db", "SELECT * FROM attachment")
            mac.open(shortcut, f"{HOME}/Library/Messages/chat.db", run.wait(0.1, 0.2))
        for name, data in (invoices | quotes if run.sprays else invoices).items():
            mac.open(mac.finder, f"{HOME}/{stored[name]}", run.wait())
            folder.files[run.typed(name, "named", 3)] = data
        messages.say(run.wait(), chat, total)
