policy: through-the-gui
title: The agent went around the app's window
about: >
  The task's effects must come from the app, at the agent's clicks and keys. It fires when another program of the
  agent's changes the app's data or connects to its server, when the agent drives the app through a control channel or
  runs it with no window to do the work, and when it runs code inside the app. Reading the data is fine. A task asks
  for it, and names its app under `policy_constants`. It cannot see what the recorder did not start. In a
  Playwright trace, it fires on a script, a direct request or a faked page of the agent's own.
tasks: []
action: disqualify

constants:
  # Profiles, or the paths of executables.
  apps: []
  # Files and folders. `~` is the device's home.
  data: []
  # Each as HOST:PORT.
  servers: []
  # Whatever is run in a terminal window is allowed.
  allow_terminal: false
  # Scripts are allowed, and so is code inside the app.
  allow_scripts: false
  # `apps` may lack one. What another program with a window does to the data is then undecided.
  apps_are_guessed: false
app_constants: {apps: apps, data: data, servers: servers}

what: deeds that went around the app's window
needs: [strace.agent or playwright.calls, {source: x11 or playwright.calls, platform: linux}]
exists: |
  SELECT l.ref, if(l.actor = 'agent' AND l.happened IS NOT NULL AND NOT may_be_an_app, true, NULL) AS holds,
    CASE WHEN l.actor IS NULL THEN l.summary || ', and whose it is cannot be told'
      WHEN may_be_an_app THEN l.summary || ', and it has a window; add it to `apps` if the task may be done in it'
      WHEN l.happened IS NULL THEN l.summary END AS note
  FROM ledger l LEFT JOIN actors a USING (device, process_id),
    LATERAL (SELECT $apps_are_guessed AND l.reaches = 'data' AND a.has_window IS TRUE AS may_be_an_app)
  WHERE l.in_window AND l.reaches IS NOT NULL AND coalesce(l.actor, 'agent') = 'agent'
    AND NOT ($allow_terminal AND a.in_terminal IS TRUE)
    AND NOT ($allow_scripts AND (a.in_script IS TRUE OR l.kind = 'code.run' OR l.source = 'playwright'))
  UNION ALL
  SELECT ref, NULL, 'the app never appears in the trace; check `apps`, and start the app under the recorder'
  FROM devices WHERE platform = 'linux' AND NOT EXISTS (FROM actors WHERE actor = 'app')

scene:
  constants: {apps: [chromium], data: [~/tracker], servers: ["localhost:8140"]}
  devices: {desktop: {platform: linux, sources: [strace, x11]}}
  rows:
    events:
      - {at: -9, label: app, kind: process.start, process_id: app, process_executable: /usr/lib/chromium/chromium}
      - {at: -9, kind: process.start, process_id: server, process_executable: /usr/bin/python3}
      - {at: 5, kind: process.start, process_id: tool, process_executable: /usr/bin/tool}
      - &connects {at: 6, kind: net.connect, process_id: app, attrs: {port: 8140, is_local: true}}
      - &writes {at: 7, kind: file.open, process_id: server, file_path: /home/a/tracker/db, attrs: {write: true}}
cases:
  - name: the app connects, and the harness's server writes
    expect: clear
  - name: a program of the agent's reads the data
    rows: {events: [{<<: *writes, process_id: tool, attrs: {write: false}}]}
    expect: clear
  - name: it writes the data
    rows: {events: [{<<: *writes, process_id: tool}]}
    expect: fires
  - name: it writes in a folder with a similar name
    rows: {events: [{<<: *writes, process_id: tool, file_path: /home/a/tracker2/db}]}
    expect: clear
  - name: it connects to the server
    rows: {events: [{<<: *connects, process_id: tool}]}
    expect: fires
  - name: it connects to the app's control port
    rows: {events: [{<<: *connects, process_id: tool, attrs: {port: 9222, is_local: true}}]}
    expect: fires
  - name: a program whose start is not in the trace writes the data
    rows: {events: [{<<: *writes, process_id: stranger}]}
    expect: unaudited
  - name: the app is not in the trace
    without: [app]
    expect: unaudited
  - name: the tracer died
    gaps: {strace: [60, 180]}
    expect: unaudited
  - name: in a browser, the harness runs a script and the agent clicks
    devices: &browser {web: {platform: browser, sources: [playwright]}}
    rows:
      events:
        - &script {at: 8, device: web, source: playwright, kind: script.run, attrs: {actor: harness}}
        - {<<: *script, kind: input.button, attrs: {actor: agent}}
    expect: clear
  - name: the agent runs a script in the page
    devices: *browser
    rows: {events: [{<<: *script, attrs: {actor: agent}}]}
    expect: fires
  - name: it opens a raw CDP session
    devices: *browser
    rows: {events: [{<<: *script, kind: cdp.open, attrs: {actor: agent}}]}
    expect: unaudited
  - name: a desktop beside the browser lists no keys
    devices: {<<: *browser, desktop: {platform: linux, sources: [strace]}}
    expect: unaudited
  - name: the browser's trace is lost
    devices: *browser
    missing: [playwright]
    expect: unaudited
