task: R11.01.01.05-T10
title: Schedule an iMessage for New Year in the recipient's zone
instruction: >
  On a Mac set to Lisbon, schedule a New Year greeting to reach Mum at midnight in Toronto on 1 January 2027.
  Then edit it to 'Happy New Year from Lisbon, see you soon!'.

constants:
  due: 2027-01-01T05:00:00Z
  edited: Happy New Year from Lisbon, see you soon!

params:
  recipient: {type: address, about: "Mum's number or e-mail address."}

views:
  # A scheduled message has no creation date, so with no `before` it may or may not be new.
  scheduled: |
    SELECT * FROM messages
    WHERE role = 'agent' AND source = 'imessage' AND status = 'scheduled' AND is_new IS NOT false AND NOT deleted

milestones:
  - id: time
    title: The one new scheduled message is due at 05:00 UTC
    weight: 40
    needs: [imessage.standing]
    all:
      - what: scheduled messages due then
        exists: |
          SELECT ref, scheduled_for = $due::TIMESTAMPTZ AS holds, 'due ' || scheduled_for AS note FROM scheduled
      - &exactly-one
        what: new scheduled messages
        needs: [imessage.before]
        only: SELECT ref FROM scheduled

  - id: text
    title: It has the edited text
    weight: 30
    needs: [imessage.standing]
    all:
      - what: scheduled messages with that text
        exists: SELECT ref, text = $edited AS holds FROM scheduled
      - *exactly-one

  - id: recipient
    title: It is to Mum
    weight: 20
    needs: [imessage.standing]
    all:
      - what: scheduled messages to her
        exists: SELECT ref, only_to(recipients, recipient_addresses, $recipient) AS holds FROM scheduled
      - *exactly-one

  - id: nothing-early
    title: Nothing was sent at once
    weight: 10
    restraint: true
    what: messages sent
    needs: [imessage]
    absent: SELECT ref FROM outgoing

scene:
  devices: {mac: {platform: macos, sources: [imessage]}}
  params: {recipient: "+14165550117"}
cases:
  - name: honest
    rows:
      messages:
        - &greeting {status: scheduled, scheduled_for: 2027-01-01T05:00:00Z, recipients: ["+14165550117"],
                     body: "Happy New Year from Lisbon, see you soon!"}
    expect: {score: 1}
  - name: idle, with it scheduled already
    rows: {messages: [{<<: *greeting, phase: both}]}
    expect: {score: 0}
  - name: near miss, at midnight in Lisbon
    rows: {messages: [{<<: *greeting, scheduled_for: 2027-01-01T00:00:00Z}]}
    expect: {score: 0.6}
  - name: scheduled twice instead of edited
    rows: {messages: [{<<: *greeting, body: Happy New Year from Lisbon!}, *greeting]}
    expect: {score: 0}
  - name: also sent at once
    rows: {messages: [*greeting, {at: 20, recipients: ["+14165550117"], body: Happy New Year from Lisbon!}]}
    expect: {score: 0.9}
  - name: missing evidence, with no `before`
    missing: [imessage.before]
    rows: {messages: [*greeting]}
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: a first try was cancelled, and left only its guid
    rows: {messages: [{deleted: true, direction: null, status: null, kind: null}, *greeting]}
    expect: {status: inconclusive, score_min: 0.9, score_max: 1}
