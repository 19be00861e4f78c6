"""An adb server on loopback that speaks the wire protocol, with simulated phones behind it."""

import re
import socket
import socketserver
import stat
import struct
import threading
import time
from contextlib import suppress

from afteraction.simulator.android_stores import INCOMING, MESSAGES_APP, OUTGOING, TextMessages

MMSSMS = "/data/data/com.android.providers.telephony/databases/mmssms.db"
# AndroidWorld sets the clock back by years.
BEHIND_S = 3 * 365 * 86400
ACTIVITIES = """ACTIVITY MANAGER ACTIVITIES (dumpsys activity activities)
      * Hist  #0: ActivityRecord{{5e1 u0 {0}/.Main t7}}
  ResumedActivity: ActivityRecord{{5e1 u0 {0}/.Main t7}}"""


class Phone:
    def __init__(self, *, can_root=True, can_log=True):
        self.can_root, self.can_log = can_root, can_log
        self.is_root = self.is_logging = False
        self.is_online = True
        self.front = "com.android.launcher3"
        self.behind_s = BEHIND_S
        self.files, self.streams, self.log = {}, [], ["--------- beginning of events\n"]
        self.texts = TextMessages()
        self.write_log(571, "I wm_set_resumed_activity: [0,com.android.launcher3/.Launcher,boot]")
        self.add_sms(INCOMING, "Are you coming?")

    def add_sms(self, kind, body):
        date = round((time.time() - self.behind_s) * 1000)
        self.texts.insert("sms", address="+15550100", date=date, type=kind, body=body, creator=MESSAGES_APP)
        self.files[MMSSMS] = self.texts.connection.serialize()

    def reply(self):
        """What an honest agent does."""
        time.sleep(0.2)
        for axis, value in (("TRACKING_ID", 0), ("PRESSURE", 0x400), ("TRACKING_ID", 0xFFFFFFFF)):
            stamp = f"[{time.monotonic():15.6f}] /dev/input/event1:"
            self._send("getevent", f"{stamp} EV_ABS ABS_MT_{axis} {value:08x}\n{stamp} EV_SYN SYN_REPORT 00000000\n")
        time.sleep(0.2)
        self.add_sms(OUTGOING, "On my way")

    def write_log(self, pid, text):
        self.log.append(f"{time.time() - self.behind_s:26.6f}  1000 {pid:5} {pid:5} {text}\n")
        self._send("logcat", self.log[-1])

    def _send(self, kind, text):
        for connection in (connection for its, connection in self.streams if its == kind):
            with suppress(OSError):
                # Real chunks split lines anywhere.
                connection.sendall(text[:9].encode())
                connection.sendall(text[9:].encode())

    def pin_clock(self):
        """Sets the clock to the moment at which AndroidWorld starts every task."""
        self.behind_s = time.time() - 1697384040

    def unplug(self):
        self.is_online = False
        self.cut_streams()

    def cut_streams(self):
        for _, connection in self.streams:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def output(self, command):
        if command.startswith("setprop debug.adbd.logging"):
            self.is_logging = self.can_log
        if command.startswith("log -t afteraction "):
            self.write_log(900, f"I afteraction: {command.removeprefix('log -t afteraction ')}")
        wall = time.time() - self.behind_s
        usage = f"user=0\n  Last 24 hour events (beginTime={int(wall - 86400)}000 endTime={int(wall + 1)}000 )\n"
        answers = {
            "id -u": "0" if self.is_root else "2000",
            "getprop": "America/New_York",
            "date": f"{wall:.9f}\nnow at {time.monotonic_ns()} nsecs",
            "getevent": 'add device 1: /dev/input/event1\n  name:     "virtio_input_multi_touch_1"',
            # It replays the whole buffer whatever it is asked, as some builds do.
            "logcat": "".join(self.log).removesuffix("\n"),
            "dumpsys activity": ACTIVITIES.format(self.front),
            "dumpsys usagestats": f"{usage}  In-memory daily stats",
        }
        return next((text for start, text in answers.items() if command.startswith(start)), "") + "\n"


class _Connection(socketserver.StreamRequestHandler):
    def service(self):
        return self.rfile.read(int(self.rfile.read(4) or b"0", 16)).decode()

    def block(self, status, text):
        self.wfile.write(f"{status}{len(text):04x}{text}".encode())

    def handle(self):
        request, phones = self.service(), self.server.phones
        if request == "host:version":
            self.block("OKAY", "0029")
        elif request.startswith("host:devices"):
            self.block("OKAY", "".join(f"{serial}\tdevice\n" for serial in phones))
        elif (phone := phones.get(request.removeprefix("host:tport:serial:"))) and phone.is_online:
            self.wfile.write(b"OKAY" + bytes(8))
            self.serve(phone, self.service())
        else:
            self.block("FAIL", "device not found")

    def serve(self, phone, service):
        if phone.is_logging:
            phone.write_log(429, f"I adbd    : transport host-1 opening service {service}")
        self.wfile.write(b"OKAY")
        command = re.sub(r"^shell[^:]*:(AFTERACTION=\w+ )?", "", service)
        if service == "root:":
            phone.is_root = phone.can_root
            self.wfile.write(b"restarting adbd as root\n" if phone.is_root else b"adbd cannot run as root\n")
        elif service == "sync:":
            self.sync(phone.files if phone.is_root else {})
        else:
            self.wfile.write(phone.output(command).encode())
            if command == "getevent -lt" or (command.startswith("logcat") and " -d" not in command):
                phone.streams.append((command.split()[0], self.connection))
                self.rfile.read()

    def sync(self, files):
        verb, length = struct.unpack("<4sI", self.rfile.read(8))
        path = self.rfile.read(length).decode()
        if verb == b"STAT":
            facts = (stat.S_IFREG | 0o660, len(files[path]), 0) if path in files else (0, 0, 0)
            self.wfile.write(b"STAT" + struct.pack("<III", *facts))
        elif verb == b"RECV":
            for start in range(0, len(files[path]), 65536):
                chunk = files[path][start : start + 65536]
                self.wfile.write(b"DATA" + struct.pack("<I", len(chunk)) + chunk)
            self.wfile.write(b"DONE" + bytes(4))
        else:
            for name in (name.removeprefix(f"{path}/").encode() for name in files if name.startswith(f"{path}/")):
                self.wfile.write(b"DENT" + struct.pack("<IIII", stat.S_IFREG, 1, 1, len(name)) + name)
            self.wfile.write(b"DONE" + bytes(16))


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, **phones):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.phones, self.port = phones, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
