"""Writes the logs of a made-up desktop episode, in the forms that strace and the recorder use."""

import json
from datetime import UTC, datetime

import afteraction

START_S = 1_798_000_000
DB = "/home/kim/tracker/tracker.db"
CHROMIUM = "/usr/lib/chromium/chromium"
SOFFICE = "/usr/lib/libreoffice/program/soffice.bin"
SQLITE_FLAGS = "O_RDWR|O_CREAT|O_NOFOLLOW|O_CLOEXEC"
TASK = """
task: mine
title: Anything
requires: [%(policy)s]
policies: []
idle_is_right: true
sources:
  notes: {kind: json, device_path: ~/tracker/notes.json, tables: {notes: {id: id, fields: {id: integer, body: text}}}}
policy_constants: {%(policy)s: %(constants)s}
milestones: [{id: any, title: Anything, weight: 100, exists: FROM devices}]
"""


class Program:
    def __init__(self, desktop, pid):
        self.desktop, self.pid = desktop, pid

    def call(self, text):
        self.desktop.now_s += 0.01
        self.desktop.lines.append(f"{self.pid} {START_S + self.desktop.now_s:.6f} {text}")
        return self

    def execs(self, path, *args, running=None):
        self.call(f"execve({json.dumps(path)}, {json.dumps([path, *args])}, 0x1 /* 1 var */) = 0")
        self.call(f"### exe {json.dumps(running or path)}")
        return self.reads("/usr/lib/libc.so.6")

    def forks(self):
        child = self.desktop.new_process()
        self.call(f"clone(child_stack=NULL, flags=SIGCHLD) = {child.pid}")
        return child

    def starts(self, path, *args, **options):
        return self.forks().execs(path, *args, **options)

    def opens(self, path, flags, real=None):
        return self.call(f'openat(AT_FDCWD</home/kim>, "{path}", {flags}) = 3<{real or path}>')

    def reads(self, path):
        return self.opens(path, "O_RDONLY")

    def writes(self, path):
        return self.opens(path, "O_WRONLY|O_CREAT|O_TRUNC")

    def connects(self, port, address="127.0.0.1"):
        target = f'sin_port=htons({port}), sin_addr=inet_addr("{address}")'
        return self.call(f"connect(3<socket:[1]>, {{sa_family=AF_INET, {target}}}, 16) = -1 EINPROGRESS (Now)")

    def uses_socket(self, path):
        return self.call(f'connect(3<socket:[1]>, {{sa_family=AF_UNIX, sun_path="{path}"}}, 20) = 0')

    def has_window(self, display=1):
        return self.uses_socket(f"/tmp/.X11-unix/X{display}")

    def exits(self):
        self.desktop.alive.remove(self)
        self.call("+++ exited with 0 +++")

    def _input(self, kind, title, **fields):
        self.desktop.now_s += 0.01
        common = {"device": None, "injected": True, "app": None, "window_title": title, "window_pid": self.pid}
        self.desktop.inputs.append((self.desktop.now_s, {"x11": kind, "modifiers": [], **common, **fields}))

    def gets(self, *presses, title="Tracker - Chromium"):
        """Each is text to type, a key in angle brackets, or `<click>`."""
        for press in presses:
            if press == "<click>":
                self._input("button", title, button=1, x=1, y=1)
            elif press.startswith("<"):
                *modifiers, key = press[1:-1].split("+")
                self._input("key", title, keycode=9, key=key, text=None, modifiers=modifiers)
            else:
                for character in press:
                    self._input("key", title, keycode=9, key=character, text=character)
        return self


class Desktop:
    """What is done before `begin` is the harness's set-up."""

    def __init__(self, folder):
        self.folder = folder
        self.lines, self.inputs, self.alive, self.notes = [], [], [], []
        self.now_s, self.last_pid = -9.0, 100
        self.constants = {"apps": ["chromium"], "data": ["~/tracker"], "servers": ["localhost:8140"]}

    def new_process(self):
        self.last_pid += 1
        self.alive.append(Program(self, self.last_pid))
        return self.alive[-1]

    def runs(self, path, *args, **options):
        return self.new_process().execs(path, *args, **options)

    def begin(self):
        self.now_s = 1.0

    def write(self, policy="through-the-gui"):
        for program in list(self.alive):
            program.exits()
        length_s = int(max(self.now_s, 0)) + 3
        bundle, rules = self.folder / "bundle", self.folder / "rules"
        bundle.mkdir(exist_ok=True)
        rules.mkdir(exist_ok=True)
        (rules / "task.yaml").write_text(TASK % {"policy": policy, "constants": json.dumps(self.constants)})
        (bundle / "strace.txt").write_text(
            "\n".join([f"1 {START_S - 9}.000 ### calls execve,openat,connect", *self.lines])
        )
        beats = [(second, {"x11": "heartbeat"}) for second in range(-1, length_s + 2)]
        with (bundle / "x11.jsonl").open("w") as log:
            for seq, (at_s, entry) in enumerate(sorted(beats + self.inputs, key=lambda pair: pair[0])):
                print(json.dumps(entry | {"seq": seq, "time_us": round((START_S + at_s) * 1e6)}), file=log)
        (bundle / "before.json").write_text('{"notes": []}')
        (bundle / "after.json").write_text(json.dumps({"notes": [{"id": 1, "body": body} for body in self.notes]}))
        sources = [{"kind": "strace", "path": "strace.txt"}, {"kind": "x11", "path": "x11.jsonl"}]
        sources += [{"kind": "json", "path": f"{phase}.json", "phase": phase} for phase in ("before", "after")]
        manifest = {
            "format": 1,
            "episode_id": "one",
            "task": "mine",
            "started_at": datetime.fromtimestamp(START_S, UTC).isoformat(),
            "ended_at": datetime.fromtimestamp(START_S + length_s, UTC).isoformat(),
            "devices": {"pc": {"platform": "linux"}},
            "sources": [source | {"device": "pc"} for source in sources],
        }
        (bundle / "episode.json").write_text(json.dumps(manifest))
        return bundle, rules

    def outcome(self, policy="through-the-gui"):
        bundle, rules = self.write(policy)
        verdict = afteraction.score_bundle(bundle, rules=rules)
        return {"scored": "clear", "disqualified": "fires", "inconclusive": "undecided"}[verdict.status]
