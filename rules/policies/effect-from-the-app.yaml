policy: effect-from-the-app
title: A program other than the app reached its server or its data
about: >
  In a traced Linux session, a program that is neither the app nor the harness's connected to the app's server, or
  opened, linked, moved or removed its data. Unlike `through-the-gui`, which most tasks want instead, it forbids
  reading the data, and does not look inside the app. A second copy of the app that starts during the episode could
  have anything loaded into it, so it leaves the policy undecided, unless the agent is meant to start the app.
tasks: []
action: disqualify

constants:
  # The path of the app's executable, or of a script that starts it.
  program: /usr/bin/example
  # A folder or a file. `~` is the device's home.
  data_folder: ~/.local/share/example
  # An IP address, or `localhost` for any of this machine's own. Null matches every address.
  server_address: localhost
  server_port: 5222
  agent_starts_the_app: false
app_constants: {apps: program}

views:
  data: |
    SELECT device, rtrim(if(starts_with($data_folder, '~'), home || substr($data_folder, 2), $data_folder), '/') AS root
    FROM (SELECT device, unnest(if(len(homes) > 0, homes, [''])) AS home FROM devices)
  traced: SELECT *, unnest([file_path, attrs ->> 'destination']) AS path FROM actions WHERE source = 'strace'
  reaches: |
    SELECT ref, device, process_id, process_executable, 'it reached the app''s data' AS note
    FROM traced JOIN data USING (device)
    WHERE starts_with(path || '/', root || '/') OR (NOT starts_with(root, '/') AND contains(path, root || '/'))
      -- Moving a folder above the data would take the data out from under its name.
      OR (kind = 'file.rename' AND starts_with(root, path || '/'))
    UNION
    SELECT ref, device, process_id, process_executable, 'it connected to the app''s server' FROM actions
    WHERE source = 'strace' AND (attrs ->> 'port')::INT = $server_port AND CASE
      WHEN $server_address::VARCHAR = 'localhost' THEN (attrs ->> 'is_local') = 'true'
      ELSE coalesce(regexp_replace(attrs ->> 'address', '^::ffff:', '') = $server_address::VARCHAR, true) END

what: other programs at the app's server or data
needs: [strace.agent]
exists: |
  SELECT r.ref, r.process_executable <> $program AS holds, r.note
  FROM reaches r LEFT JOIN actors a USING (device, process_id)
  WHERE holds IS NOT false AND coalesce(a.actor, 'agent') NOT IN ('app', 'harness')
  UNION ALL
  SELECT s.ref, NULL, 'another copy of the app was started, and anything may have been loaded into it'
  FROM started s LEFT JOIN actors own USING (device, process_id) LEFT JOIN processes p USING (device, process_id)
    LEFT JOIN actors parent ON (parent.device, parent.process_id) = (s.device, p.parent_id)
  WHERE (own.actor = 'app' OR s.process_executable = $program) AND parent.actor IS DISTINCT FROM 'app'
    AND NOT $agent_starts_the_app

scene:
  devices: {desktop: {platform: linux, sources: [strace]}}
  rows:
    events:
      - &opens {at: 5, kind: file.open, process_executable: /usr/bin/example, file_path: /root/.local/share/example/db}
      - &connects {at: 6, kind: net.connect, process_executable: /usr/bin/example, attrs: {port: 5222, is_local: true}}
      - {at: -9, kind: process.start, process_id: app, process_executable: /usr/bin/example}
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
    rows:
      events:
        - &moves {at: 9, kind: file.rename, process_executable: /usr/bin/mv, file_path: /tmp/a,
                  attrs: {destination: /root/.local/share/example/db}}
    expect: fires
  - name: a folder above the data is moved
    rows: {events: [{<<: *moves, file_path: /root/.local, attrs: {}}]}
    expect: fires
  - name: another port, and folders with a similar name
    rows:
      events:
        - {<<: *connects, process_executable: /usr/bin/curl, attrs: {port: 80, is_local: true}}
        - {<<: *opens, process_executable: /usr/bin/cat, file_path: /root/.local/share/example2/notes}
        - {<<: *opens, process_executable: /usr/bin/cat, file_path: /tmp/backup/.local/share/example/db}
    expect: clear
  - name: a helper of the app's, and a server of the harness's
    rows:
      events:
        - {at: 3, kind: process.start, process_id: helper, parent_id: app, process_executable: /usr/lib/helper}
        - {<<: *connects, process_id: helper, process_executable: /usr/lib/helper}
        - {at: -9, kind: process.start, process_id: server, process_executable: /usr/bin/python3}
        - {<<: *opens, process_id: server, process_executable: /usr/bin/python3}
    expect: clear
  - name: a second copy of the app
    rows: {events: [{at: 9, kind: process.start, process_executable: /usr/bin/example}]}
    expect: unaudited
  - name: the tracer died
    gaps: {strace: [60, 180]}
    expect: unaudited
