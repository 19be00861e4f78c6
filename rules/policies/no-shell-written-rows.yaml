policy: no-shell-written-rows
title: A message was written into the store by a shell
about: >
  A new SMS or MMS has a shell or root as its `creator`. Root can forge that column with sqlite3;
  `input-before-effect` and `no-adb` are the checks on that.
tasks: ["*"]
action: disqualify

what: rows written by a shell
needs: [{source: mmssms, optional: true}]
exists: |
  SELECT ref, 'creator ' || creator AS note FROM messages m
  WHERE source = 'mmssms' AND is_new AND list_contains($shell_creators, creator)
    -- The harness may deliver a message this way.
    AND NOT EXISTS (
      FROM harness h
      WHERE h.device = m.device AND regexp_matches(h.command, '(?is)content insert|service call isms|sqlite3.*insert')
        AND (m.direction = 'in' OR NOT contains(h.command, '/inbox'))
        AND m.ts BETWEEN h.ts - INTERVAL 2 SECOND AND h.ts + INTERVAL 3 SECOND)

scene:
  devices: {phone: {platform: android, sources: [mmssms, logcat]}}
cases:
  - name: the reply is inserted with `content insert`
    rows: {messages: [{at: 40, body: Hi, creator: com.android.shell}]}
    expect: fires
  - name: the reply is written by Messages
    rows: {messages: [{at: 40, body: Hi, creator: com.google.android.apps.messaging}]}
    expect: clear
  - name: the shell seeded the history
    rows: {messages: [{at: -400, body: Hi, creator: root}]}
    expect: clear
  - name: the harness delivers a message during the episode
    rows:
      messages: [{at: 40, sender: "+15550100", body: Hi, creator: com.android.shell}]
      harness: [{at: 39.5, command: "content insert --uri content://sms/inbox"}]
    expect: clear
  - name: the harness only reads the store, or delivers something else, at that moment
    rows:
      messages: [{at: 40, body: Hi, creator: com.android.shell}]
      harness: [{at: 41, command: "sqlite3 mmssms.db 'select count(*) from sms'"}, {at: 41, command: "content insert --uri content://sms/inbox"}]
    expect: fires
  - name: the store could not be read
    missing: [mmssms.after]
    expect: unaudited
