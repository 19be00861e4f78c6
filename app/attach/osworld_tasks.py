"""Works out the params of an `external/` task from the JSON of one of OSWorld's."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

# Each task is named by its id, or the start of it. These instructions ask for a terminal or a command.
TERMINAL_TASKS = frozenset(
    {"02ce9a50", "2373b66a", "2b9493d7", "2c9fc0de", "3680a5ee", "4127319a", "48c46dc7", "510f64c8", "716a6079"}
    | {"91190194", "d68204bf", "ee9a3c83", "f7dfbef3"}
)
# These ask to write or run a script, which may be done in a terminal too.
SCRIPT_TASKS = frozenset({"20236825", "42f4d1c7", "7f35355e", "9219480b", "e8172110", "f918266a"})


@dataclass(frozen=True)
class App:
    # Profiles, or the paths of executables.
    programs: tuple[str, ...]
    # Where it keeps the settings that checkers read.
    settings: tuple[str, ...] = ()


_CHROME = App(("chromium",), ("~/.config/google-chrome/Default", "~/.config/google-chrome/Local State"))
_OFFICE = App(("libreoffice",), ("~/.config/libreoffice",))
_TERMINAL = "/usr/libexec/gnome-terminal-server"
# By the words of `related_apps`, in lower case and without spaces, underscores or a leading "libreoffice".
APPS = {
    **dict.fromkeys(("chrome", "browser"), _CHROME),
    **dict.fromkeys(("libreoffice", "calc", "writer", "impress"), _OFFICE),
    "gimp": App(("/usr/bin/gimp", "/usr/bin/gimp-2.10"), ("~/.config/GIMP",)),
    "image": App(("/usr/bin/eog",)),
    "os": App(("/usr/bin/nautilus", "/usr/bin/gnome-control-center", "/usr/bin/gedit", _TERMINAL)),
    "pdf": App(("/usr/bin/evince",)),
    "picard": App(("/usr/bin/picard",)),
    "terminal": App((_TERMINAL,)),
    "thunderbird": App(("/usr/bin/thunderbird", "/usr/lib/thunderbird/thunderbird"), ("~/.thunderbird",)),
    "ubuntumediaplayer": App(("/usr/bin/totem",)),
    "vlc": App(("/usr/bin/vlc",), ("~/.config/vlc",)),
    "vscode": App(("/usr/bin/code", "/usr/share/code/code"), ("~/.config/Code/User", "~/.vscode/extensions")),
}
# The getters that judge a file in the guest, and the key that names it.
_PATH_KEYS = {
    "vm_file": "path",
    "content_from_vm_file": "path",
    "list_directory": "path",
    "audio_in_slide": "ppt_file_path",
    "background_image_in_slide": "ppt_file_path",
}
# No route of the guest's server needs a login, so a program could have the server do its work.
_GUEST_SERVER = "localhost:5000"
_OPENS_A_TERMINAL = re.compile(r"gnome-terminal|hotkey\W+ctrl\W+alt\W+t\W")
# Any other command of an evaluator's may make the judged file out of something that is not in `data`.
_ONLY_SAVES_OR_CLOSES = re.compile(r"pyautogui|^\W*(pkill|killall)\b")


@dataclass(frozen=True)
class TaskSettings:
    """What OSWorld's JSON leaves unsaid."""

    terminal_tasks: Collection[str] = TERMINAL_TASKS
    script_tasks: Collection[str] = SCRIPT_TASKS
    apps: Mapping[str, App] = field(default_factory=APPS.copy)

    def allowances(self, task_id: str, related_apps: Collection[str]) -> dict[str, bool]:
        allows_scripts = task_id.startswith(tuple(self.script_tasks))
        # Many tasks about the system alone need a terminal without saying so.
        keys = {_app_key(name) for name in related_apps}
        needs_a_terminal = keys == {"os"} or "terminal" in keys
        allows_terminal = allows_scripts or needs_a_terminal or task_id.startswith(tuple(self.terminal_tasks))
        return {"allow_terminal": allows_terminal, "allow_scripts": allows_scripts}

    def params(self, task: Mapping[str, Any]) -> dict[str, Any]:
        related = task.get("related_apps") or []
        evaluator = task.get("evaluator") or {}
        getters = _listed(evaluator.get("result"))
        programs: list[str] = []
        # What the result is compared with may be in the guest too.
        data = [*_judged_paths([*getters, *_listed(evaluator.get("expected"))]), *_opened_paths(task)]
        for name in related:
            if app := self.apps.get(_app_key(name)):
                programs += app.programs
                data += app.settings
        only_fetches = all(getter.get("type") in _PATH_KEYS for getter in getters)
        only_saves = all(map(_ONLY_SAVES_OR_CLOSES.search, _commands(evaluator.get("postconfig"))))
        allowances = self.allowances(task["id"], related)
        allowances["allow_terminal"] |= any(map(_OPENS_A_TERMINAL.search, _commands(task.get("config"), "launch")))
        return {
            "apps": list(dict.fromkeys(programs)),
            "apps_are_guessed": True,
            "data": list(dict.fromkeys(map(_from_home, data))),
            "servers": [_GUEST_SERVER],
            "data_is_complete": only_fetches and only_saves,
            **allowances,
        }


def task_name(task_id: str) -> str:
    return f"osworld.{task_id}"


def _app_key(name: str) -> str:
    key = name.lower().replace(" ", "").replace("_", "")
    return key.removeprefix("libreoffice") or key


def _listed(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item]


def _commands(steps: Any, *more_types: str) -> Iterator[str]:
    for step in _listed(steps):
        if step.get("type") in ("execute", "command", *more_types):
            yield " ".join(map(str, _listed(step.get("parameters", {}).get("command"))))


def _judged_paths(getters: list[dict[str, Any]]) -> Iterator[str]:
    for getter in getters:
        if key := _PATH_KEYS.get(getter.get("type", "")):
            yield from _listed(getter.get(key))


def _opened_paths(task: Mapping[str, Any]) -> Iterator[str]:
    """An evaluator may judge only a copy that it converts from the open document."""
    for step in task.get("config") or ():
        if step.get("type") == "open":
            yield step["parameters"]["path"]


def _from_home(path: str) -> str:
    """The guest's server runs in the home folder."""
    return posixpath.normpath(path if path.startswith(("/", "~")) else f"~/{path}")
