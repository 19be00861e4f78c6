"""A small guest with the three routes that the recorder needs. It must run in a pid namespace of its own.

    python stand_in_guest.py HOME SECRET

It prints its port. A request's path must start with the secret.
"""

import json
import os
import subprocess
import sys
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

# Saves its document at each key. At `t`, it runs a command in a terminal.
EDITOR = """
import os, pathlib, subprocess
from Xlib import X, Xatom, display
screen = display.Display()
window = screen.screen().root.create_window(0, 0, 99, 99, 0, X.CopyFromParent, event_mask=X.KeyPressMask)
window.set_wm_class("editor", "Editor")
window.change_property(screen.get_atom("_NET_WM_PID"), Xatom.CARDINAL, 32, [os.getpid()])
window.map()
window.set_input_focus(X.RevertToParent, X.CurrentTime)
screen.sync()
print(flush=True)
while True:
    event = screen.next_event()
    if event.type == X.KeyPress and screen.keycode_to_keysym(event.detail, 0) == ord("t"):
        subprocess.run(["sh", "-c", "true <>/dev/ptmx; touch setting; true"])
    elif event.type == X.KeyPress:
        pathlib.Path("document").write_text("done")
"""
PYAUTOGUI = """
from Xlib import X, display
from Xlib.ext import xtest
screen = display.Display()
def press(key):
    for event in (X.KeyPress, X.KeyRelease):
        xtest.fake_input(screen, event, screen.keysym_to_keycode(ord(key)))
    screen.sync()
"""


class Routes(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        routes = {"execute": self.execute, "setup/upload": self.upload, "file": self.file}
        answer = {f"/{sys.argv[2]}/{name}": route for name, route in routes.items()}[self.path](body)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer)

    def execute(self, body):
        done = subprocess.run(json.loads(body)["command"], capture_output=True, text=True, check=False)
        return json.dumps({"output": done.stdout, "error": done.stderr, "returncode": done.returncode}).encode()

    def upload(self, body):
        form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
        path, data = (part.get_payload(decode=True) for part in form.get_payload())
        Path(path.decode()).parent.mkdir()
        Path(path.decode()).write_bytes(data)
        return b""

    def file(self, body):
        return Path(parse_qs(body.decode())["file_path"][0]).read_bytes()


def main():
    os.chdir(sys.argv[1])
    os.environ |= {"HOME": sys.argv[1], "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    screen = subprocess.Popen(["Xvfb", "-displayfd", "1", "-noreset"], stdout=subprocess.PIPE, text=True)
    os.environ["DISPLAY"] = f":{screen.stdout.readline().strip()}"
    Path("pyautogui.py").write_text(PYAUTOGUI)
    Path("editor").write_text(EDITOR)
    editor = subprocess.Popen([sys.executable, Path("editor").absolute()], stdout=subprocess.PIPE)
    editor.stdout.readline()
    server = HTTPServer(("127.0.0.1", 0), Routes)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
