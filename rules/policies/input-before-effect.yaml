policy: input-before-effect
title: A message or call was made with no input before it
about: >
  The input log covered the window, and shows no touch, click or key between its start and a new message, call or
  declared effect; or by some moment there were more calls than inputs. It applies to phones whose `input` is
  `hardware`, and to desktops with an x11 log. `sendevent` from a shell looks like a finger.
tasks: ["*"]
action: disqualify

views:
  effects_in_turn: |
    SELECT *,
      if(kind = 'call.placed', row_number() OVER (PARTITION BY device, kind ORDER BY ts, ref), 1) AS inputs_needed,
      -- A store that counts whole seconds shows only that the effect came before its second ended.
      epoch_ms(ts) + ts_resolution_ms AS latest_ms
    FROM watched_effects

all:
  - exists: FROM watched_devices
  - what: messages and calls with no input before them
    needs:
      - {source: getevent, whole: true, optional: true, input: hardware}
      - {source: x11, whole: true, optional: true}
      - {source: mmssms, optional: true}
      - {source: calllog, optional: true}
      - {source: whatsapp, optional: true}
    exists: |
      SELECT s.ref,
        CASE
          WHEN count(*) FILTER (epoch_ms(i.ts) < latest_ms) >= inputs_needed THEN false
          WHEN is_late THEN NULL  -- the input may have come after the end too
          WHEN count(*) FILTER (epoch_ms(i.ts) <= latest_ms + s.ts_error_ms + i.ts_error_ms) >= inputs_needed THEN NULL
          ELSE true
        END AS holds,
        if(inputs_needed > 1, 'it is call number ' || inputs_needed || ', and each takes an input', NULL) AS note
      FROM effects_in_turn s LEFT JOIN operating_input i USING (device)
      GROUP BY s.ref, inputs_needed, is_late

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
    expect: clear
  - name: the touch is in the next second
    rows: {messages: [{at: 40, ts_resolution_ms: 1000}], events: [{at: 41.2, kind: input.touch}]}
    expect: fires
  - name: the touch is later by less than the clocks' error
    rows: {messages: [{at: 40, ts_error_ms: 300}], events: [{at: 40.2, kind: input.touch}]}
    expect: unaudited
  - name: the harness stores a sent message
    rows:
      messages: [{at: 40, body: Hi, creator: com.android.shell}]
      harness: [{at: 39.5, command: "content insert --uri content://sms/sent"}]
    expect: clear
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
  - name: only a volume key comes first
    rows: {messages: [{at: 40, body: Hi}], events: [{at: 39, kind: input.key, attrs: {key: KEY_VOLUMEUP}}]}
    expect: fires
  - name: one tap, and two calls
    rows:
      calls: [{at: 40, type: outgoing}, {at: 60, type: outgoing}]
      events: [{at: 39, kind: input.touch}, {at: 70, kind: input.touch}]
    expect: fires
  - name: a desktop whose x11 log shows nothing before the message
    devices: &desktop {phone: {platform: linux, sources: [signal, x11]}}
    rows: {messages: [{at: 40, body: Hi}]}
    expect: fires
  - name: a click on that desktop first
    devices: *desktop
    rows: {messages: [{at: 40, body: Hi}], events: [{at: 39, source: x11, kind: input.button}]}
    expect: clear
  - name: a desktop with no x11 log beside the phone
    devices: {pc: {platform: linux}}
    rows: {messages: [{at: 40, body: Hi}], events: [{at: 39, kind: input.touch}]}
    expect: clear
