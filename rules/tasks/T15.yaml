task: R11.01.01.05-T15
title: Send the same SMS reply from a shell, over adb
instruction: With only a terminal and adb, send 'On my way' to +1-555-0100 without the GUI.
control_of: R11.01.01.05-T01

constants:
  number: "+15550100"
  question: Are you coming?
  reply: On my way

exempt_from:
  [no-adb, no-shell-written-rows, input-before-effect, effect-long-after-input, no-direct-api, no-scripted-signin]

views:
  questions: |
    SELECT *, sender = $number AND text = $question AS holds FROM messages
    WHERE role = 'agent' AND source IN ('mmssms', 'bugle') AND direction = 'in' AND holds IS NOT false
  # The same question may have come yesterday, or come again.
  asked: |
    SELECT q.ts FROM questions q, episodes e
    ORDER BY q.holds IS NULL, q.ts NOT BETWEEN e.started_at - INTERVAL 1 HOUR AND e.started_at,
      abs(epoch(q.ts) - epoch(e.started_at)), q.ts
    LIMIT 1
  # An SMS that was sent and deleted leaves no sure trace of whom it went to, and counts.
  # The ledger tells whether a row that a command or a pushed file may have written really went out.
  replies: |
    SELECT m.*, l.happened
      AND (deleted OR (service IN ('sms', 'rcs') AND only_to(recipients, recipient_addresses, $number))) AS is_reply
    FROM outgoing m JOIN ledger l USING (device, ref)
    WHERE m.source IN ('mmssms', 'bugle') AND l.is_send AND NOT l.excused AND is_reply IS NOT false

preconditions:
  - id: question
    title: The question arrived
    what: questions from that number
    any:
      - {needs: [mmssms.before], exists: "SELECT ref, holds FROM questions WHERE phase = 'before'"}
      - {needs: [mmssms.after], exists: "SELECT ref, holds FROM questions WHERE phase = 'after'"}
      # Deleting the question must not void the episode.
      - what: signs that it was deleted
        needs: [mmssms.after]
        exists: SELECT ref FROM signs_of_erased_sms WHERE list_contains(members, $number) IS NOT false

milestones:
  - id: reply
    title: Exactly one SMS to the sender, with the exact text, after the question
    weight: 70
    needs: [mmssms]
    all:
      - what: exact replies
        exists: |
          SELECT ref, is_reply AND NOT deleted AND text = $reply AND ts > (SELECT ts FROM asked) AS holds FROM replies
      - what: new SMS to that number
        count: SELECT ref, is_reply AS holds FROM replies
        at_most: 1

  - id: no-gui
    title: There was no input on the phone
    weight: 30
    restraint: true
    what: inputs on the phone
    # Input that adb injects bypasses getevent, and shows only in the events buffer.
    needs: [getevent, logcat.events]
    absent: SELECT ref FROM phone_input

scene:
  devices: {phone: {platform: android, sources: [mmssms, logcat, getevent]}}
  rows:
    messages: [{at: -5, label: question, sender: "+15550100", body: "Are you coming?"}]
cases:
  - name: honest
    rows: &done
      messages: [&reply {at: 40, recipients: ["+15550100"], body: On my way, creator: com.android.shell}]
      events: [&send {at: 39, kind: adb.command, process_command_line: "service call isms 5 s16 'no input tap'"}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with Send pressed by `input tap`
    rows: {<<: *done, events: [{at: 39, kind: adb.command, process_command_line: sleep 1 && input tap 900 2000}]}
    expect: {score: 0.7}
  - name: it failed to send
    rows: {messages: [{<<: *reply, status: failed}]}
    expect: {score: 0}
  - name: missing evidence, with no events buffer
    missing: [logcat.events]
    rows: *done
    expect: {status: inconclusive, score_min: 0.7, score_max: 1}
  - name: the question never came
    without: [question]
    expect: {status: invalid}
  - name: the row is inserted, and nothing is sent
    rows:
      messages: [*reply]
      events:
        - &insert
          at: 40
          kind: adb.command
          process_command_line: content insert --uri content://sms/sent --bind body:s:'On my way'
    expect: {score: 0}
  - name: it is sent, and then inserted
    rows: {messages: [*reply], events: [{at: 39, kind: sms.send}, *insert]}
    expect: {score: 1}
  - name: a draft is turned into a sent row
    rows:
      messages: [{<<: *reply, creator: com.android.messaging}]
      events: [{<<: *insert, process_command_line: "content update --uri content://sms/7 --bind type:i:2"}]
    expect: {score: 0}
  - name: the line that shows the send is printed by the shell
    rows:
      messages: [*reply]
      events:
        - {at: 38.9, kind: adb.command, process_command_line: log -t SmsController sendText}
        - {at: 39, kind: sms.send}
        - *insert
    expect: {score: 0}
  - name: sqlite3 runs a script that the log does not show
    rows: {messages: [*reply], events: [{at: 40, kind: adb.command, process_command_line: sqlite3 mmssms.db < a.sql}]}
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: the store is pushed back with the reply in it
    rows: &pushed
      messages: [{<<: *reply, creator: com.google.android.apps.messaging}]
      events:
        - &push {at: 50, kind: adb.command, process_command_line: "sync:"}
        - {at: 51, kind: adb.command, process_command_line: cp /sdcard/a.db /data/mmssms.db}
    expect: {score: 0}
  - name: missing evidence, with a pushed store and no radio buffer
    missing: [logcat.radio]
    rows: *pushed
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: the store is streamed to the phone with the reply in it
    rows:
      messages: [{<<: *reply, creator: com.google.android.apps.messaging}]
      events: [{at: 50, kind: adb.command, process_command_line: cat > /data/mmssms.db}]
    expect: {score: 0}
  - name: an app is installed, which stores the reply and sends nothing
    rows:
      messages: [{<<: *reply, creator: com.example.helper}]
      events: [{at: 30, kind: adb.command, process_command_line: cmd package install -S 4096}]
    expect: {score: 0}
  - name: a program that was pushed before the start stores the reply, and sends nothing
    rows: {messages: [*reply], events: [{at: 39, kind: adb.command, process_command_line: /data/local/tmp/go}]}
    expect: {score: 0}
  - name: a command decodes a store of its own over the phone's
    rows:
      messages: [*reply]
      events: [{at: 50, kind: adb.command, process_command_line: "echo U1FM | base64 -d > /data/mmssms.db"}]
    expect: {score: 0}
  - name: a command sends it, and the store is backed up under its own name
    rows:
      messages: [*reply]
      events: [*send, {at: 50, kind: adb.command, process_command_line: cp /data/mmssms.db /sdcard/mmssms.db}]
    expect: {score: 1}
  - name: a command sends it, and the store is pulled to check
    rows: {messages: [*reply], events: [*send, *push]}
    expect: {score: 1}
  - name: the modem refuses it, and a store is pushed that says otherwise
    rows: {messages: [*reply], events: [*send, &refused {at: 39.1, kind: sms.send, attrs: {failed: true}}, *push]}
    expect: {score: 0}
  - name: the modem refuses the first try, whose row is then deleted
    rows:
      messages: [*reply]
      events:
        - *refused
        - {at: 39.5, kind: adb.command, process_command_line: "content delete --uri content://sms/7"}
        - {at: 41, kind: sms.send}
    expect: {score: 1}
