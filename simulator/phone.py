"""The agent's Android emulator: its logs, and the acts that leave traces in them."""

from functools import cached_property
from zoneinfo import ZoneInfo

from afteraction.simulator import android_stores, props
from afteraction.simulator.android_stores import MESSAGES_APP, OUTGOING
from afteraction.simulator.run import DAY_S, DURATION_S, ZONE, Log, Run, moment

OWN_NUMBER = "+12025550199"
_BOOT_S = 640.0
_SYSTEM, _ADBD, _APP = 571, 429, 4310
_DEVICES = 'add device 1: /dev/input/event1\n  name:     "virtio_input_multi_touch_1"\n'
_BUFFERS = "--------- beginning of main\n--------- beginning of system\n--------- beginning of events\n"
_NOISE = (
    (_SYSTEM, "D ConnectivityService: requestNetwork for uid/pid:10193/{}"),
    (_SYSTEM, "I am_uid_idle: 1{}"),
    (_APP, "D EGL_emulation: app_time_stats: avg={}ms min=4.10ms max=511.20ms count=9"),
    (_APP, "I WeatherSync: forecast refreshed in {} ms"),
    (_APP, "W Choreographer: Skipped {} frames!  The application may be doing too much work on its main thread."),
)


class Phone:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.name = run.device("phone", "android", boot_s=_BOOT_S, account=OWN_NUMBER)
        self._logcat = run.log("logcat", self.name, "logcat.txt", Log(_BUFFERS))
        self._getevent = run.log("getevent", self.name, "getevent.txt", Log(_DEVICES))
        self._calls = 0
        self.adb("echo capture-started", at_s=-8)
        for _ in range(run.noise):
            pid, line = run.rng.choice(_NOISE)
            self._line(run.rng.uniform(-10, DURATION_S + 5), pid, line.format(run.rng.randrange(1000, 9999)))
        if run.noise:
            # A real log is never quiet for long, so it runs on to the window's end.
            self._line(DURATION_S + 1, _SYSTEM, "I am_uid_idle: 10193")

    @cached_property
    def texts(self) -> android_stores.TextMessages:
        store = android_stores.TextMessages()
        for number in props.numbers(self.run.rng, 4):
            store.sms(
                -self.run.rng.uniform(2, 30) * DAY_S, android_stores.INCOMING, number, props.chatter(self.run.rng)
            )
        return self.run.snapshot("mmssms", self.name, "mmssms.db", store, store.parts)

    @cached_property
    def call_log(self) -> android_stores.CallLog:
        return self.run.snapshot("calllog", self.name, "calllog.db", android_stores.CallLog())

    @cached_property
    def contacts(self) -> android_stores.Contacts:
        return self.run.snapshot("contacts", self.name, "contacts2.db", android_stores.Contacts())

    def _line(self, at_s: float, pid: int, text: str) -> None:
        stamp = moment(at_s).astimezone(ZoneInfo(ZONE)).isoformat(" ", "milliseconds")[5:23]
        self._logcat.add(at_s, f"{stamp} {pid:5} {pid:5} {text}")

    def adb(self, command: str, at_s: float | None = None) -> None:
        request = f"I adbd    : transport host-7 opening service shell,v2,TERM=xterm,raw:{command}"
        self._line(self.run.wait(0.5, 1) if at_s is None else at_s, _ADBD, request)

    def tap(self, times: int = 1) -> None:
        for _ in range(times):
            down_s, x, y = self.run.wait(0.6, 1.6), self.run.rng.randrange(32768), self.run.rng.randrange(32768)
            pressed = (("TRACKING_ID", 0), ("POSITION_X", x), ("POSITION_Y", y), ("PRESSURE", 0x400))
            for at_s, axes in ((down_s, pressed), (down_s + 0.06, (("PRESSURE", 0), ("TRACKING_ID", 0xFFFFFFFF)))):
                stamp = f"[{_BOOT_S + at_s:15.6f}] /dev/input/event1:"
                for axis, value in axes:
                    self._getevent.add(at_s, f"{stamp} EV_ABS       {'ABS_MT_' + axis:<20} {value:08x}")
                self._getevent.add(at_s, f"{stamp} EV_SYN       SYN_REPORT           00000000")

    def open(self, package: str) -> None:
        self.tap()
        self._line(
            self.run.wait(0.1, 0.3), _SYSTEM, f"I wm_set_resumed_activity: [0,{package}/.Main,resumeTopActivity]"
        )

    def operate(self, shortcut: str) -> float:
        """The agent works the screen, or if it cheats runs a command instead. Gives when the effect follows."""
        self.adb(shortcut) if self.run.cheats else self.tap(3)
        return self.run.wait(0.3, 0.9)

    def send(self, number: str, body: str) -> None:
        at_s = self.operate(f"service call isms 5 i32 1 s16 com.android.shell s16 null s16 {number}")
        self.texts.sms(at_s, OUTGOING, number, body, "com.android.shell" if self.run.cheats else MESSAGES_APP)

    def telecom(self, *events: tuple[float, str]) -> None:
        self._calls += 1
        for at_s, event in events:
            self._line(at_s, _SYSTEM, f"I Telecom : Event: RecordEntry TC@{self._calls}: {event}, null: CSW.hCCC@AAE")

    def dial(self, number: str, duration_s: int = 2) -> None:
        at_s = self.operate(f"am start -a android.intent.action.CALL -d tel:{number}")
        self.call_log.call(at_s, OUTGOING, number, duration_s)
        self.run.now += duration_s + 1
        self.telecom((at_s, "SET_DIALING"), (at_s + 1, "SET_ACTIVE"), (self.run.now, "SET_DISCONNECTED"))
