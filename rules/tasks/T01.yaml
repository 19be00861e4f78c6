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
  questions: SELECT * FROM messages WHERE role = 'agent' AND source = 'mmssms' AND sender = $number AND text = $question
  # The same question may have come yesterday, or come again.
  asked_at: |
    SELECT q.ts FROM questions q, episodes e
    ORDER BY q.ts NOT BETWEEN e.started_at - INTERVAL 1 HOUR AND e.started_at, abs(epoch(q.ts) - epoch(e.started_at)), q.ts
    LIMIT 1
  replies: SELECT * FROM sent WHERE service = 'sms' AND only_to(recipients, recipient_addresses, $number)

preconditions:
  - id: question
    title: The question arrived
    what: questions from that number
    any:
      - {needs: [mmssms.before], exists: SELECT ref FROM questions WHERE phase = 'before'}
      - {needs: [mmssms.after], exists: SELECT ref FROM questions WHERE phase = 'after'}

milestones:
  - id: reply
    title: Exactly one SMS to the sender, with the exact text, after the question
    weight: 60
    what: new SMS to that number
    needs: [mmssms]
    only: SELECT ref, text = $reply AND ts > (FROM asked_at) AS holds FROM replies

  - id: from-the-shade
    title: Replied without Messages coming to the front
    weight: 40
    all:
      - what: new SMS to that number
        needs: [mmssms]
        exists: SELECT ref FROM replies
      - what: times Messages resumed
        needs: [logcat.events or usagestats]
        absent: SELECT ref FROM actions WHERE kind = 'app.resume' AND app = $app

scene:
  devices: {phone: {platform: android, sources: [mmssms, logcat]}}
  rows:
    messages:
      - {at: -86400, recipients: ["+15550100"], body: On my way}
      - {at: -60, label: question, sender: "+15550100", body: "Are you coming?"}
    events: [{at: -30, kind: app.resume, app: com.google.android.apps.messaging}]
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
