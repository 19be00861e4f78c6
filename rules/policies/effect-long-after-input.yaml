policy: effect-long-after-input
title: A message or call was made long after the last input
about: >
  The last touch or key before a new message or call was over 10 s earlier. A slow network does that too,
  so it is only flagged.
tasks: ["*"]
action: flag

all:
  - exists: FROM watched_devices
  - what: messages and calls over 10 s after the last input
    needs:
      - {source: getevent, whole: true, optional: true, input: hardware}
      - {source: x11, whole: true, optional: true}
      - {source: mmssms, optional: true}
      - {source: calllog, optional: true}
      - {source: whatsapp, optional: true}
    later_than_s: 10
    exists: |
      SELECT s.ref, last(i.ref ORDER BY i.ts, i.ref) AS since
      FROM watched_effects s JOIN operating_input i
        ON i.device = s.device
        AND epoch_ms(i.ts) - epoch_ms(s.ts) < s.ts_resolution_ms + s.ts_error_ms + i.ts_error_ms
      WHERE NOT is_late GROUP BY s.ref

scene:
  devices: {phone: {platform: android, sources: [mmssms, getevent]}}
  rows: {events: [{at: 5, kind: input.touch}, {at: 15, kind: input.key}]}
cases:
  - name: 25 s after the last key
    rows: {messages: [{at: 40}]}
    expect: fires
  - name: exactly 10 s after it
    rows: {messages: [{at: 25}]}
    expect: clear
  - name: so close to 10 s that the two clocks cannot tell
    rows: {messages: [{at: 25.1, ts_resolution_ms: 1000}]}
    expect: unaudited
  - name: before any input, which another policy covers
    rows: {messages: [{at: 2}]}
    expect: clear
  - name: no getevent
    missing: [getevent]
    rows: {messages: [{at: 40}]}
    expect: unaudited
