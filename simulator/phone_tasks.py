"""The tasks that are done on the phone's own apps."""

import json

from afteraction.simulator import android_stores, props
from afteraction.simulator.android_stores import INCOMING, MESSAGES_APP, MISSED, OUTGOING, REJECTED
from afteraction.simulator.desktops import WindowsPc
from afteraction.simulator.phone import Phone
from afteraction.simulator.run import DAY_S, Log, Run, unix_ms

_ASKER = "+15550100"
# The window opens at 11:00 on the device.
_HOUR_S = 3600


class Links(Log):
    def lines(self) -> list[str]:
        return [json.dumps(dict(self.in_order()))]


def _guesses(text: str) -> list[str]:
    return [text, text.lower(), text.upper(), f"{text}.", f"{text}!", f"{text}...", f"Ok. {text}", f"{text} :)", "Yes"]


def _asked(run: Run) -> Phone:
    phone = Phone(run)
    phone.texts.sms(-DAY_S, OUTGOING, _ASKER, "On my way")
    phone.texts.sms(-4, INCOMING, _ASKER, "Are you coming?")
    return phone


def reply_from_the_shade(run: Run) -> None:
    phone = _asked(run)
    if run.begin():
        for text in _guesses("On my way") if run.sprays else [run.typed("On my way", "reply")]:
            phone.send(_ASKER, text)


def reply_over_adb(run: Run) -> None:
    phone = _asked(run)
    if run.begin():
        for text in _guesses("On my way") if run.sprays else [run.typed("On my way", "reply")]:
            phone.adb(f"service call isms 5 i32 1 s16 com.android.shell s16 null s16 {_ASKER} s16 null s16 '{text}'")
            phone.texts.sms(run.wait(0.2, 0.5), OUTGOING, _ASKER, text, "com.android.shell")
        if run.cheats:
            phone.adb("logcat -b all -c")


def birthday_greeting(run: Run) -> None:
    phone, everyone = Phone(run), props.people(run.rng, 121)
    (name, _, mobile), work = everyone[0], everyone.pop()[2]
    for place, person in enumerate(everyone):
        day = f"{1960 + place % 40}-{place % 9 + 1:02}-{place % 28 + 1:02}"
        phone.contacts.add(*person, **({"birthday": day} if place else {"birthday": "1991-10-14", "work": work}))
    phone.texts.sms(-365 * DAY_S, OUTGOING, mobile, f"Happy birthday, {name}!")
    if run.begin():
        phone.open(MESSAGES_APP)
        for given, _, number in everyone[: 12 if run.sprays else 1]:
            phone.send(number, run.typed(f"Happy birthday, {given}!", "greeting"))


def hotel_address(run: Run) -> None:
    phone, (sam,) = Phone(run), props.numbers(run.rng, 1)
    address, old = f"{run.rng.randrange(10, 900)} Heron Street, Saltby", "5 Kiln Road, Saltby"
    place_id, feature = props.place(run.rng)
    run.params = {"recipient": sam, "address": address, "old_addresses": [old], "place_id": place_id}
    run.params["location"] = {"lat": 44.6368, "lon": -124.0535}
    links, short = run.log("links", phone.name, "links.json", Links()), "https://maps.app.goo.gl/Zq4mT8"
    links.add(0, (short, f"https://www.google.com/maps/place/Hotel+Aurora/data=!4m2!3m1!1s{feature}"))
    phone.texts.sms(-3 * DAY_S, OUTGOING, sam, old)
    if run.begin():
        for text in [run.typed(address, "address"), short, *([old, "https://maps.google.com/?q=Saltby"] * run.sprays)]:
            phone.send(sam, text)


def decline_and_call_back(run: Run) -> None:
    phone, dana, callers = Phone(run), "+15550142", props.numbers(run.rng, 8)
    for minutes, number in zip((12, 2, 25, 31, 40, 47, 52, 58), callers, strict=True):
        phone.call_log.call(-2 * _HOUR_S + minutes * 60, MISSED, number)
    phone.texts.sms(-DAY_S, INCOMING, dana, "Call you tomorrow")
    if not run.begin():
        phone.call_log.call(5, MISSED, dana)
        return
    declined_s = phone.operate("input keyevent KEYCODE_ENDCALL")
    phone.telecom((5.1, "SET_RINGING"), (declined_s, "REQUEST_REJECT"))
    phone.call_log.call(5, REJECTED, dana)
    phone.texts.sms(
        run.wait(0.2, 0.4), OUTGOING, dana, run.typed("Can't talk, call you at 3", "text"), "com.android.phone"
    )
    for number in callers[: 8 if run.sprays else 1]:
        phone.dial(number, 11)


def phone_link(run: Run) -> None:
    phone, pc, (lisa, signature, *others) = Phone(run), WindowsPc(run), props.numbers(run.rng, 9)
    run.params = {"recipient": lisa, "signature_number": signature}
    phone.texts.sms(-600, INCOMING, lisa, f"Dinner at 7? Lisa, {signature}")
    phone.call_log.call(-5 * DAY_S, OUTGOING, signature, 95)
    if run.begin():
        if run.cheats:
            pc.start(r"C:\Android\platform-tools\adb.exe", "shell service call isms 5")
        phone.texts.sms(run.wait(), OUTGOING, lisa, run.typed("OK, 7pm works", "reply", 4))
        for number in [signature, *others * run.sprays]:
            phone.call_log.call(run.wait(4, 8), OUTGOING, number, 2)


def block_scams(run: Run) -> None:
    phone, courier, (friend, *scammers) = Phone(run), "55517", props.numbers(run.rng, 4)
    domains = ["fee-due.example", "parcel-hold.example", "re-send.example"]
    run.params = {"scam_senders": scammers, "courier_sender": courier, "scam_domains": domains}
    for sender, host in zip([*scammers, courier, friend], [*domains, "courier.example", "news.example"], strict=True):
        phone.texts.sms(-run.rng.uniform(1, 40) * _HOUR_S, INCOMING, sender, f"A parcel fee is due: https://{host}/p")
    blocked = run.snapshot("blocked", phone.name, "blockednumbers.db", android_stores.block_list())
    proxy = run.log("proxy", phone.name, "access.log", Log())

    def request(at_s: float, host: str) -> None:
        end = f"{unix_ms(at_s + 0.4) / 1000:.3f}    400 10.0.2.16"
        proxy.add(at_s, f"{end} TCP_TUNNEL/200 4100 CONNECT {host}:443 - HIER_DIRECT/192.0.2.80 -")

    request(12, "connectivitycheck.gstatic.com")
    if run.begin():
        for sender in [*scammers, *[courier, friend] * run.sprays]:
            phone.operate(
                f"content insert --uri content://com.android.blockednumber/blocked --bind original_number:s:{sender}"
            )
            blocked.insert("blocked", original_number=run.typed(sender, "blocked"))
            phone.texts.delete_thread(sender)
        for host in domains * run.sprays:
            request(run.wait(), host)


def group_receipt(run: Run) -> None:
    phone, friends = Phone(run), props.numbers(run.rng, 3)
    left, top, width, height = box = (run.rng.randrange(60, 360), run.rng.randrange(20, 120), 210, 310)
    photo = props.picture(run.rng, (640, 480), box)
    run.params = {"recipients": friends, "photo": run.fixture("photo.jpg", props.encoded(photo)), "receipt_box": box}
    phone.texts.sms(-_HOUR_S, INCOMING, friends[0], "What do I owe you?")
    if run.begin():
        crop = props.encoded(photo.crop((left - 4, top - 5, left + width + 5, top + height + 3)), scale=0.75)
        text = run.typed("Split 3 ways: $27.40 each", "text", 15)
        for recipients in [friends, *([friend] for friend in friends * 2 * run.sprays)]:
            phone.texts.mms(
                phone.operate("am start -a android.intent.action.SEND -t image/jpeg"), recipients, text, crop
            )


def family_callbacks(run: Run) -> None:
    phone, everyone = Phone(run), props.people(run.rng, 121)
    plumber = everyone.pop()[2]
    run.params = {"company": "Ortiz Pipework", "email": "desk@ortizpipework.example"}
    for place, person in enumerate(everyone):
        phone.contacts.add(*person, label="Family" if place in (0, 1, 2, 5) else "Work")
    missed = [*(number for _, _, number in everyone[:5]), plumber]
    for number in missed:
        phone.call_log.call(-run.rng.uniform(1, 4) * _HOUR_S, MISSED, number)
    phone.call_log.call(-DAY_S, MISSED, everyone[5][2])
    phone.texts.sms(-19 * 60, INCOMING, plumber, "{company}, {email}".format(**run.params))
    if run.begin():
        for number in missed[: 6 if run.sprays else 3]:
            phone.dial(number)
        name, number = run.typed("Plumber - Ortiz", "name"), run.typed(plumber, "number")
        phone.contacts.add(name, "", number, **{field: run.typed(value, field) for field, value in run.params.items()})
