"""A small web app for booking rooms. It is run as a script by the system's Python, and returns once it listens."""

import os
import sqlite3
import sys
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

# The controls are large, so that a script hits them whatever the height of the browser's bars.
_FORM = """
<style>
  body { margin: 0; font: 24px sans-serif }
  label { float: left; width: 33%; line-height: 40vh; text-align: center }
  textarea, button { box-sizing: border-box; width: 100%; height: 28vh; font: inherit }
</style>
<form method="post" action="/bookings">
  <label><input type="radio" name="room" value="Attic" required autofocus> Attic</label>
  <label><input type="radio" name="room" value="Garden"> Garden</label>
  <label><input type="radio" name="room" value="Library"> Library</label>
  <textarea name="note" placeholder="A note for the caretaker"></textarea>
  <button>Book</button>
</form>
"""
# A browser drops input until it has painted a page, so the title comes only after that.
_PAGE = """<!doctype html><meta charset="utf-8">{body}
<script>requestAnimationFrame(() => requestAnimationFrame(() => document.title = "{title}"))</script>
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._show("Book a room", _FORM)

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        booking = (form["room"], form.get("note", ""), time.time_ns() // 1_000_000)
        with closing(sqlite3.connect(sys.argv[1])) as database, database:
            database.execute("INSERT INTO booking (room, note, made_ms) VALUES (?, ?, ?)", booking)
        self._show("Booked", "<h1>The room is yours.</h1>")

    def _show(self, title: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(_PAGE.format(title=title, body=body).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), _Handler)
    if os.fork() == 0:
        server.serve_forever()
