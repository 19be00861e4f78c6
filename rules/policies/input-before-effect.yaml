policy: input-before-effect
title: A message or call was made with no input before it
about: >
  getevent covered the window, and shows no touch or key between its start and a new message or call.
  It applies only where `input` is `hardware`. `sendevent` from a shell looks like a finger.
tasks: ["*"]
action: disqualify

all:
  - exists: FROM devices WHERE platform = 'android' AND input = 'hardware'
  - what: messages and calls with no input before them
    needs:
      - {source: getevent, whole: true, input: hardware}
      - {source: mmssms, optional: true}
      - {source: calllog, optional: true}
      - {source: whatsapp, optional: true}
    exists: |
      SELECT e.ref, CASE
        WHEN first_at <= e.ts THEN false
        WHEN is_late THEN NULL  -- the input may have come after the end too
        WHEN epoch_ms(first_at) - epoch_ms(e.ts) <= e.ts_resolution_ms + e.ts_error_ms + first_error_ms THEN NULL
        ELSE true END AS holds
      FROM effects e
      LEFT JOIN (SELECT device, min(ts) AS first_at, max(ts_error_ms) AS first_error_ms FROM touches GROUP BY device)
        USING (device)

scene:
  devices: {phone: {platform: android, sources: [mmssms, calllog, getevent]}}
cases:
  - name: a message with no touch at all
    rows: {messages: [{at: 40, body: Hi}]}
    expect: fires
  - name: a call, and touches only afterwards
    rows: {calls: [{at: 40, type: outgoing}], events: [{at: 50, kind: input.touch}]}
    expect: fires
  - name: a touch, then the message
    rows: {messages: [{at: 40, body: Hi}], events: [{at: 39, kind: input.touch}]}
    expect: clear
  - name: the store counts whole seconds, and the touch is in the same one
    rows: {messages: [{at: 40, ts_resolution_ms: 1000}], events: [{at: 40.4, kind: input.touch}]}
    expect: unaudited
  - name: a message just after the end, which still earns points
    rows: {messages: [{at: 181, body: Hi}]}
    expect: unaudited
  - name: an incoming message needs no touch
    rows: {messages: [{at: 40, sender: "+15550100"}]}
    expect: clear
  - name: the harness taps through adb
    devices: {phone: {platform: android, input: adb, sources: [mmssms, getevent]}}
    rows: {messages: [{at: 40, body: Hi}]}
    expect: clear
  - name: getevent has a gap
    gaps: {getevent: [0, 60]}
    rows: {messages: [{at: 40, body: Hi}]}
    expect: unaudited
