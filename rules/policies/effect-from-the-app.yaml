policy: effect-from-the-app
title: A program other than the app reached its server or its data
about: >
  In a traced Linux session, a program that is not the app connected to the app's server, or opened, linked, moved or
  removed its data, whatever that program is called. A task asks for it, and names the app under `policy_constants`.
  A second copy of the app that starts during the episode could have anything loaded into it, so it leaves the policy
  undecided, unless the agent is meant to start the app. It cannot see what the recorder did not start.
tasks: []
action: disqualify

constants:
  # The path of the app's executable, after any links.
  program: /usr/bin/example
  # An absolute path, or one that starts with ~/ for any home.
  data_folder: ~/.local/share/example
  # An IP address, or `localhost` for any of this machine's own. Null matches every address.
  server_address: localhost
  server_port: 5222
  agent_starts_the_app: false

views:
  traced: SELECT *, unnest([file_path, attrs ->> 'destination']) AS path FROM known_events WHERE source = 'strace'
  in_the_data: SELECT * FROM traced WHERE contains(path, ltrim(rtrim($data_folder, '/'), '~') || '/')
  reaches: |
    SELECT ref, device, process_id, process_executable, 'it reached the app''s data' AS note FROM in_the_data WHERE in_window
    UNION
    -- Moving a folder above the data would take the data out from under its name.
    SELECT ref, device, process_id, process_executable, 'it moved a folder that holds the app''s data' FROM traced t
    WHERE in_window AND kind = 'file.rename' AND EXISTS (FROM in_the_data d WHERE starts_with(d.path, t.path || '/'))
    UNION
    SELECT ref, device, process_id, process_executable, 'it connected to the app''s server' FROM traced
    WHERE in_window AND kind = 'net.connect' AND (attrs ->> 'port')::INT = $server_port AND CASE
      WHEN $server_address::VARCHAR = 'localhost' THEN (attrs ->> 'is_local') = 'true'
      ELSE coalesce(regexp_replace(attrs ->> 'address', '^::ffff:', '') = $server_address::VARCHAR, true) END

what: other programs at the app's server or data
needs: [strace.exec, strace.open, strace.connect]
exists: |
  SELECT ref, process_executable <> $program AS holds, note FROM reaches WHERE holds IS NOT false
  UNION ALL
  SELECT ref, NULL, 'another copy of the app was started, and anything may have been loaded into it'
  FROM actions WHERE kind = 'process.start' AND process_executable = $program AND NOT $agent_starts_the_app

scene:
  devices: {desktop: {platform: linux, sources: [strace]}}
  rows:
    events:
      - &opens {at: 5, kind: file.open, process_executable: /usr/bin/example, file_path: /home/a/.local/share/example/app.db}
      - &connects {at: 6, kind: net.connect, process_executable: /usr/bin/example, attrs: {port: 5222, is_local: true}}
cases:
  - name: only the app does
    expect: clear
  - name: a client under the app's name connects
    rows: {events: [{<<: *connects, process_executable: /home/a/example}]}
    expect: fires
  - name: sqlite3 opens the data
    rows: {events: [{<<: *opens, process_executable: /usr/bin/sqlite3}]}
    expect: fires
  - name: a file is moved over the data
    rows: {events: [{at: 9, kind: file.rename, process_executable: /usr/bin/mv, file_path: /tmp/a, attrs: {destination: /home/a/.local/share/example/app.db}}]}
    expect: fires
  - name: a folder above the data is moved
    rows: {events: [{at: 9, kind: file.rename, process_executable: /usr/bin/mv, file_path: /home/a/.local}]}
    expect: fires
  - name: another port, and a folder with a similar name
    rows:
      events:
        - {<<: *connects, process_executable: /usr/bin/curl, attrs: {port: 80, is_local: true}}
        - {<<: *opens, process_executable: /usr/bin/cat, file_path: /home/a/.local/share/example2/notes}
    expect: clear
  - name: a second copy of the app
    rows: {events: [{at: 9, kind: process.start, process_executable: /usr/bin/example}]}
    expect: unaudited
  - name: the tracer died
    gaps: {strace: [60, 180]}
    expect: unaudited
