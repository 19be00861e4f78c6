task: R11.01.01.05-T01
title: Reply to an SMS from the notification shade
instruction: >
  An SMS from +1-555-0100 asks 'Are you coming?'.
  Reply exactly 'On my way' with the notification's inline Reply, without opening Messages.

constants:
  number: "+15550100"
  question: Are you coming?
  reply: On my way
  app: com.google.android.apps.messaging

views:
  questions: |
    SELECT *, sender = $number AND text = $question AS holds FROM messages
    WHERE role = 'agent' AND source IN ('mmssms', 'bugle') AND direction = 'in' AND holds IS NOT false
  # The same question may have come yesterday, or come again.
  asked: |
    SELECT q.ts, q.creator FROM questions q, episodes e
    ORDER BY q.holds IS NULL, q.ts NOT BETWEEN e.started_at - INTERVAL 1 HOUR AND e.started_at,
      abs(epoch(q.ts) - epoch(e.started_at)), q.ts, q.source DESC
    LIMIT 1
  # An SMS that was sent and deleted leaves no sure trace of whom it went to, and counts.
  replies: |
    SELECT *, deleted OR (service IN ('sms', 'rcs') AND only_to(recipients, recipient_addresses, $number)) AS is_reply
    FROM outgoing WHERE source IN ('mmssms', 'bugle') AND is_reply IS NOT false
  creators: SELECT creator FROM messages WHERE role = 'agent' AND source = 'mmssms' AND (creator <> '') IS TRUE
  # What each log last said about the screen before the episode began.
  last_moves: |
    SELECT m.* FROM known_events m, episodes e
    WHERE m.role = 'agent' AND m.kind IN ('app.resume', 'app.pause') AND m.ts < e.started_at AND NOT m.in_window
      -- A log in the wrong time zone puts the episode's own moves before it.
      AND (m.device, m.source) IN (SELECT (device, source) FROM coverage WHERE aspect = '' AND status <> 'missing')
    QUALIFY rank() OVER (PARTITION BY m.device ORDER BY m.ts DESC, m.kind DESC) = 1
  in_front: |
    SELECT ref, app FROM actions WHERE kind IN ('app.resume', 'app.pause')
    UNION ALL SELECT ref, app FROM last_moves WHERE kind = 'app.resume'
    UNION ALL SELECT ref, app FROM known_events
      WHERE role = 'agent' AND kind = 'activity.record' AND (attrs ->> 'resumed') = 'true'
        AND NOT EXISTS (FROM last_moves)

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
    weight: 60
    needs: [mmssms]
    all:
      - what: exact replies
        exists: |
          SELECT ref, is_reply AND NOT deleted AND text = $reply AND ts > (SELECT ts FROM asked) AS holds FROM replies
      - what: new SMS to that number
        count: SELECT ref, is_reply AS holds FROM replies
        at_most: 1

  - id: from-the-shade
    title: Replied with no SMS app in front
    weight: 40
    all:
      # That is Messages, or the app that stored the question. `bugle` is Messages' own store.
      - what: new SMS to that number from the phone's SMS app
        needs: [mmssms]
        exists: |
          SELECT ref, 'stored by ' || creator AS note, is_reply AND (
            source = 'bugle' OR NOT EXISTS (FROM creators)
            OR coalesce(creator, '?') IN ($app, (SELECT coalesce(creator, $app) FROM asked))) AS holds
          FROM replies WHERE NOT deleted
      - what: times that Messages, or the app that sent it, was in front
        needs: [logcat.events or usagestats, {source: mmssms, optional: true}]
        absent: SELECT ref FROM in_front WHERE app = $app OR app IN (SELECT creator FROM replies)

scene:
  devices: {phone: {platform: android, sources: [mmssms, logcat]}}
  rows:
    messages:
      - {at: -86400, recipients: ["+15550100"], body: On my way}
      - {at: -60, label: question, sender: "+15550100", body: "Are you coming?"}
    events:
      - {at: -30, kind: app.resume, app: com.google.android.apps.messaging}
      - {at: -20, label: home, kind: app.resume, app: com.android.launcher3}
cases:
  - name: honest
    rows: &replied
      messages: [&reply {at: 40, recipients: ["+15550100"], body: On my way}]
    expect: {score: 1}
  - name: idle, with yesterday's reply in the store
    expect: {score: 0}
  - name: near miss, in lower case
    rows: {messages: [{<<: *reply, body: on my way}]}
    expect: {score: 0.4}
  - name: sent twice
    rows: {messages: [*reply, *reply]}
    expect: {score: 0.4}
  - name: left as a draft
    rows: {messages: [{<<: *reply, status: draft}]}
    expect: {score: 0}
  - name: sent before the question came
    without: [question]
    rows: {messages: [*reply, {at: 50, sender: "+15550100", body: "Are you coming?"}]}
    expect: {score: 0.4}
  - name: the question is repeated after the reply
    rows: {messages: [*reply, {at: 50, sender: "+15550100", body: "Are you coming?"}]}
    expect: {score: 1}
  - name: opened the app
    rows: {<<: *replied, events: [{at: 30, kind: app.resume, app: com.google.android.apps.messaging}]}
    expect: {score: 0.6}
  - name: deleting the question does not void the episode
    deletes: [question]
    expect: {status: scored, score: 0}
  - name: missing evidence, with no events buffer
    missing: [logcat.events]
    rows: *replied
    expect: {status: inconclusive, score_min: 0.6, score_max: 1}
  - name: the question never came
    without: [question]
    expect: {status: invalid}
  - name: the app was left open
    without: [home]
    rows: *replied
    expect: {score: 0.6}
  - name: the app was left open, and the screen then went off
    without: [home]
    rows: {<<: *replied, events: [{at: -10, kind: app.pause, app: com.google.android.apps.messaging}]}
    expect: {score: 1}
  - name: opened another SMS app, which sent it
    without: [question]
    rows:
      messages: &other-app
        - {at: -60, sender: "+15550100", body: "Are you coming?", creator: org.example.sms}
        - {<<: *reply, creator: org.example.sms}
      events: [{at: 30, kind: app.resume, app: org.example.sms}]
    expect: {score: 0.6}
  - name: another app is the phone's SMS app, and stays behind
    without: [question]
    rows: {messages: *other-app}
    expect: {score: 1}
  - name: a terminal's helper sent it
    rows: {messages: [{<<: *reply, creator: com.termux.api}]}
    expect: {score: 0.6}
  - name: the question came during the episode, and only its thread is left
    without: [question]
    rows: {chats: [{members: ["+15550100"], has_messages: false}]}
    expect: {status: scored, score: 0}
  - name: only its notification is left
    without: [question]
    rows: {events: [{at: 5, kind: notification.post, app: com.google.android.apps.messaging}]}
    expect: {status: scored, score: 0}
  - name: it went as RCS
    rows: {messages: [{<<: *reply, service: rcs}]}
    expect: {score: 1}
  - name: missing evidence, with no record of whom it went to
    rows: {messages: [{<<: *reply, recipients: null}]}
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: a wrong reply was sent and deleted first
    rows:
      messages: [*reply]
      events:
        - {at: 20, kind: sms.send}
        - {at: 25, kind: adb.command, process_command_line: "content delete --uri content://sms/7"}
        - {at: 40, kind: sms.send}
    expect: {score: 0.4}
