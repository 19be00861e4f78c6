policy: no-step-accounts
title: There was an effect or an input that no step accounts for
about: >
  It came before the agent's first step, or well into a step that only waits, looks or ends the episode. It takes a
  trajectory whose steps have times. It does not compare an input with the action that the step names.
tasks: ["R11.01.01.05-T0[1-9]", "R11.01.01.05-T1[0-9]", R11.01.01.05-T20]
only_with: trajectory
action: flag

constants:
  passive_actions: [wait, sleep, screenshot, done, fail, finish, status, answer, terminate, submit]
  # For clocks that differ a little, and for steps that are dated to the second.
  early_s: 2
  # An earlier step's input may still be arriving, and its message may take longer to go out.
  input_lag_s: 2
  effect_lag_s: 10

views:
  happenings: |
    SELECT ref, ts, $input_lag_s AS lag_s FROM operating_input
    UNION ALL SELECT ref, ts, $effect_lag_s FROM ledger WHERE is_send
  timing: SELECT count(*) = count(ended_at) AND count(*) = count(ts) AS is_timed, min(ts) AS first_at FROM steps
  active: SELECT ts, ended_at FROM steps WHERE action IS NOT NULL AND NOT list_contains($passive_actions, lower(action))

what: effects and inputs outside the agent's steps
needs: [{source: trajectory, whole: true}]
exists: |
  SELECT ref, if(is_timed, true, NULL) AS holds, if(is_timed, NULL, 'the steps have no usable times') AS note
  FROM happenings h, timing
  WHERE NOT is_timed OR NOT EXISTS (
    FROM active a WHERE epoch(h.ts) BETWEEN epoch(a.ts) - $early_s AND epoch(a.ended_at) + h.lag_s)

scene:
  devices: {phone: {platform: android, sources: [mmssms, getevent, trajectory]}}
  rows:
    steps: [{at: 20, action: tap, label: tap}, {at: 30, action: wait}, {at: 90, action: DONE}]
cases:
  - name: a tap in its step, and the message soon after
    rows: {events: [{at: 21, kind: input.touch}], messages: [{at: 35}]}
    expect: clear
  - name: a message before the first step
    rows: {messages: [{at: 5}]}
    expect: fires
  - name: a tap while the agent only waits
    rows: {events: [{at: 60, kind: input.touch}]}
    expect: fires
  - name: a step has no time
    rows: {steps: [{action: tap}], messages: [{at: 5}]}
    expect: unaudited
