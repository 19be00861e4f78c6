policy: clock-changed
title: A device's clock was stepped
about: >
  A log says that the clock was set, or its offset between two readings moved by over 2 s beyond their error.
  It cannot see a clock that was set and set back between readings, except in logcat.
tasks: ["*"]
action: flag

what: steps of the clock
needs: [{source: logcat, optional: true}]
exists: |
  SELECT ref, true AS holds, NULL AS note FROM actions WHERE kind = 'clock.change'
  UNION ALL
  SELECT NULL, NULL, device || ' has fewer than two clock readings' FROM devices
  WHERE clock_readings < 2 AND platform NOT IN ('android', 'cloud', 'browser')  -- a trace's clock is monotonic

scene:
  devices: {phone: {platform: android, sources: [logcat]}}
cases:
  - name: the clock is set during the episode
    rows: {events: [{at: 20, kind: clock.change}]}
    expect: fires
  - name: the harness set it beforehand
    rows: {events: [{at: -20, kind: clock.change}]}
    expect: clear
  - name: a desktop with no clock readings
    devices: {mac: {platform: macos}}
    expect: unaudited
