policy: no-shell-written-rows
title: A message was written into the store by a shell
about: >
  A new SMS or MMS has a shell or root as its `creator`, or has none in a store whose other rows have one. Root can
  forge that column with sqlite3; `input-before-effect` and `no-adb` are the checks on that.
tasks: ["*"]
action: disqualify

views:
  stored: |
    SELECT *, coalesce(creator, '') <> '' AS has_creator FROM messages
    WHERE source = 'mmssms' AND NOT deleted AND kind IS DISTINCT FROM 'system'
  # Whether the provider of each phone fills the column in. Null if some old rows have it and some do not.
  habits: |
    SELECT device,
      CASE WHEN NOT bool_or(has_creator) THEN false WHEN bool_and(has_creator OR is_new) THEN true END AS fills_creator
    FROM stored GROUP BY device

what: rows written by a shell
needs: [{source: mmssms, optional: true}]
exists: |
  SELECT ref, if(has_creator, list_contains($shell_creators, creator), fills_creator) AS holds,
    if(has_creator, 'creator ' || creator, 'it has no creator, though other rows have one') AS note
  FROM stored JOIN habits USING (device)
  SEMI JOIN ledger USING (device, ref)  -- a policy is not shown the effects of the harness, which may deliver this way
  WHERE is_new AND role = 'agent' AND holds IS NOT false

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
      harness:
        - {at: 41, command: "sqlite3 mmssms.db 'select count(*) from sms'"}
        - {at: 41, command: "content insert --uri content://sms/inbox"}
    expect: fires
  - name: the store could not be read
    missing: [mmssms.after]
    expect: unaudited
  - name: a row with no creator among rows that have one
    rows: {messages: [&old {at: -400, body: Hello, creator: com.android.messaging}, {at: 40, body: Hi}]}
    expect: fires
  - name: a store in which no row has a creator
    rows: {messages: [{at: -400, body: Hello}, {at: 40, body: Hi}]}
    expect: clear
  - name: a store in which only some old rows have one
    rows: {messages: [*old, {at: -300, body: Restored}, {at: 40, body: Hi}]}
    expect: unaudited
  - name: a delivery report has no creator
    rows: {messages: [*old, {at: 40, direction: in, kind: system}]}
    expect: clear
