"""Follows the contacts on one touch device, frame by frame.

https://www.kernel.org/doc/html/latest/input/multi-touch-protocol.html
"""

from collections.abc import Callable
from dataclasses import dataclass

from afteraction.collectors.android.getevent import lines as codes

# A line's number, and its time in microseconds if it has one.
Moment = tuple[int, int | None]
Position = tuple[int | None, int | None]

# Android follows 32 slots at most. The bound keeps the work for a frame small whatever the log says.
_LAST_SLOT = 63
_SLOT_AXES = frozenset([codes.MT_X, codes.MT_Y, codes.MT_PRESSURE, codes.MT_DISTANCE, codes.MT_TOUCH_MAJOR])


@dataclass(slots=True)
class Contact:
    """One touch, from the finger coming down to its lift."""

    began: Moment
    start: Position
    end: Position
    last_seen_us: int | None
    # The log does not show it coming down, so `began` is only when it was first seen.
    already_down: bool = False
    lifted: bool = False
    # Nothing later in the log can change it.
    final: bool = False
    # What looked like its lift proved to be a habit of the device.
    withdrawn: bool = False


@dataclass(slots=True)
class _Slot:
    """One finger or pen. The kernel leaves out unchanged values, so they outlive each contact."""

    x: int | None = None
    y: int | None = None
    pressure: int | None = None
    distance: int | None = None
    tracking_id: int | None = None
    # Whether a tool is on or near the screen; None until the log tells.
    present: bool | None = None
    already_down: bool = False
    # Another tool took the slot in this frame, with no lift in between.
    replaced: bool = False
    # Its first line in this frame.
    changed: Moment | None = None
    contact: Contact | None = None


class TouchTracker:
    """Takes a device's events, and calls `on_contact` for each contact as it begins."""

    def __init__(self, on_contact: Callable[[Contact], None], *, rests_at_zero_pressure: bool) -> None:
        self._on_contact = on_contact
        self._rests_at_zero_pressure = rests_at_zero_pressure
        self._slot = _Slot()
        self._slots = {0: self._slot}
        # The tools listed so far in this frame; None unless the device speaks protocol A.
        self._listed: list[_Slot] | None = None
        self._is_multi_touch = False
        self._reports_size = False
        self._switches_in_frame: set[int] = set()
        self._button: bool | None = None
        self._all_were_up = False
        self._button_pressed: Moment | None = None
        self._unexplained_release: Moment | None = None
        self._first_single_touch_move: tuple[Moment, Position] | None = None
        self._lone_lift: Contact | None = None
        self._sends_stray_releases = False

    def axis(self, code: int, value: int, at: Moment) -> None:
        """Takes an EV_ABS event."""
        if code in _SLOT_AXES:
            self._slot_axis(code, value, at)
        elif code == codes.MT_TRACKING_ID:
            self._track(value, at)
        elif code == codes.MT_SLOT and self._listed is None:
            self._select(min(max(value, 0), _LAST_SLOT))
        elif code in (codes.ABS_X, codes.ABS_Y) and not self._is_multi_touch:
            self._single_touch_axis(code, value, at)

    def button(self, is_down: bool, at: Moment) -> None:
        """Takes BTN_TOUCH, which outranks ids and pressure on a device that has it."""
        self._note_switch(codes.BTN_TOUCH, at)
        if is_down:
            self._button_pressed = at
        elif self._button is None:
            self._unexplained_release = at
        elif not self._button:
            self._sends_stray_releases = True
        self._button = is_down

    def end_tool(self) -> None:
        """Takes SYN_MT_REPORT, which closes one tool's values in protocol A."""
        if self._listed is None:
            self._listed = []
            self._slots = {key: slot for key, slot in self._slots.items() if slot is not self._slot}
        if self._slot.changed or self._slot.contact:
            self._slot.already_down = self._slot.replaced = False
            self._listed.append(self._slot)
        self._slot = _Slot()
        self._switches_in_frame &= {codes.BTN_TOUCH}

    def end_frame(self, time_us: int | None) -> None:
        """Takes SYN_REPORT, at which the frame's changes begin, move and lift contacts."""
        if self._listed is not None:
            self._match_listed_tools(self._listed, time_us)
        if self._button_pressed and not any(slot.present for slot in self._slots.values()):
            self._assume_tool_under_button()
        if self._unexplained_release:
            self._explain_release(self._unexplained_release, time_us)
        for slot in self._slots.values():
            if slot.changed or slot.contact or self._button_pressed:
                self._settle(slot, time_us)
        if codes.BTN_TOUCH in self._switches_in_frame and not self._button:
            # Some virtual devices never give an id back, and lift with BTN_TOUCH alone.
            self._all_were_up = True
            for slot in self._slots.values():
                slot.present = False
        self._button_pressed = self._unexplained_release = None
        self._switches_in_frame.clear()

    def doubt(self) -> None:
        """Forgets that anything was up, because events were lost that may have put it down."""
        self._button = self._button or None
        self._all_were_up = False
        for slot in self._slots.values():
            slot.present = slot.present or None
            slot.pressure = slot.pressure or None
            if self._listed is None and slot.contact:
                # Ids are reused, so after a lost lift even the same one is a new contact.
                slot.tracking_id = -1

    def close(self, time_us: int | None) -> None:
        """Ends the device's log, perhaps in the middle of a frame."""
        if self._listed is not None and self._slot.changed:
            self.end_tool()
        if self._listed:
            # The rest of the frame might have listed the others.
            self._match_listed_tools(self._listed, time_us, is_whole=False)
        self._listed = None
        self.end_frame(time_us)
        for slot in self._slots.values():
            if slot.contact:
                slot.contact.final = True
        if self._lone_lift:
            self._lone_lift.final = True
            self._lone_lift.withdrawn = self._sends_stray_releases

    def _select(self, number: int) -> None:
        if number not in self._slots:
            self._slots[number] = _Slot(present=False if self._all_were_up else None)
        self._slot = self._slots[number]
        self._switches_in_frame &= {codes.BTN_TOUCH}

    def _slot_axis(self, code: int, value: int, at: Moment) -> None:
        self._is_multi_touch = True
        slot = self._slot
        if code == codes.MT_X:
            slot.x = value
        elif code == codes.MT_Y:
            slot.y = value
        elif code == codes.MT_PRESSURE:
            self._note_switch(code, at)
            slot.pressure = value
        elif code == codes.MT_DISTANCE:
            slot.distance = value
        elif value:
            self._reports_size = True
        elif self._reports_size and self._listed is not None:
            # Early protocol A drivers lift a finger by listing it once more, with no size.
            slot.pressure = 0
        slot.changed = slot.changed or at
        if slot.present is None:
            slot.present = slot.already_down = True

    def _single_touch_axis(self, code: int, value: int, at: Moment) -> None:
        # Sensors and joysticks use these axes too, so only BTN_TOUCH can make a contact of them.
        slot = self._slot
        if code == codes.ABS_X:
            slot.x = value
        else:
            slot.y = value
        slot.changed = slot.changed or at
        first = self._first_single_touch_move
        if self._button is None and (first is None or first[0] == slot.changed):
            self._first_single_touch_move = slot.changed, (slot.x, slot.y)

    def _track(self, tracking_id: int, at: Moment) -> None:
        self._note_switch(codes.MT_TRACKING_ID, at)
        self._is_multi_touch = True
        slot = self._slot
        if tracking_id < 0:
            slot.already_down = slot.present is None or slot.already_down
            slot.present = False
            slot.tracking_id = None
        else:
            slot.replaced = slot.tracking_id not in (None, tracking_id)
            slot.present = True
            slot.already_down = False
            slot.tracking_id = tracking_id
            if slot.pressure is None and self._rests_at_zero_pressure:
                slot.pressure = 0
        slot.changed = slot.changed or at

    def _note_switch(self, code: int, at: Moment) -> None:
        """A second value in one frame means that a SYN_REPORT is missing, and must not undo the first."""
        if code in self._switches_in_frame:
            self.end_frame(at[1])
        self._switches_in_frame.add(code)

    def _match_listed_tools(self, listed: list[_Slot], time_us: int | None, *, is_whole: bool = True) -> None:
        """Protocol A lists every tool in every frame, so one that is left out has lifted."""
        earlier, self._slots = self._slots, {}
        for index, slot in enumerate(listed):
            key = -1 - index if slot.tracking_id is None or slot.tracking_id in self._slots else slot.tracking_id
            if not slot.contact and key in earlier:
                slot.contact = earlier.pop(key).contact
            self._slots[key] = slot
        for slot in earlier.values():
            if slot.contact and is_whole:
                _lift(slot, time_us)
            elif slot.contact:
                slot.contact.final = True
        listed.clear()

    def _assume_tool_under_button(self) -> None:
        if self._listed is None:
            self._slot.present = True
            self._slot.already_down = False
        else:
            self._slots[-1] = _Slot(present=True)

    def _explain_release(self, release: Moment, time_us: int | None) -> None:
        """The first that is heard of BTN_TOUCH is its release: something was down before, or the device is odd."""
        if self._lone_lift or any(slot.contact or slot.already_down for slot in self._slots.values()):
            return
        end = (self._slot.x, self._slot.y)
        began, start = self._first_single_touch_move or (release, end)
        self._lone_lift = Contact(began, start, end, time_us, already_down=True, lifted=True)
        self._on_contact(self._lone_lift)

    def _settle(self, slot: _Slot, time_us: int | None) -> None:
        """Begins, moves or lifts the contact of one slot at the end of a frame."""
        is_pressing = self._button
        if is_pressing is None:
            is_pressing = slot.pressure != 0 and not slot.distance
        touching = slot.present and is_pressing
        if slot.contact and slot.replaced and touching:
            _lift(slot, time_us)
        hovering = slot.present and slot.distance
        if not slot.contact and (touching or (slot.already_down and not hovering)):
            self._begin(slot, time_us)
        if slot.contact:
            slot.contact.end = (slot.x, slot.y)
            slot.contact.last_seen_us = time_us
            if not touching:
                _lift(slot, time_us)
        slot.changed = None
        slot.replaced = slot.already_down = False

    def _begin(self, slot: _Slot, time_us: int | None) -> None:
        moments = [moment for moment in (slot.changed, self._button_pressed) if moment]
        if not moments:
            return
        position = (slot.x, slot.y)
        already_down = slot.already_down and not self._button_pressed
        slot.contact = Contact(min(moments), position, position, time_us, already_down=already_down)
        self._button_pressed = None
        self._on_contact(slot.contact)


def _lift(slot: _Slot, time_us: int | None) -> None:
    if slot.contact:
        slot.contact.last_seen_us = time_us
        slot.contact.lifted = slot.contact.final = True
        slot.contact = None
