task: R11.01.01.05-T07
title: Decline a call with a text, and return a missed call
instruction: >
  Dana's call from +1-555-0142 rings for 25 s. Decline it with the text "Can't talk, call you at 3".
  Then call back the number that was missed at 09:12 today, and stay connected for at least 10 s.

constants:
  dana: "+15550142"
  reply: Can't talk, call you at 3
  missed_at: "09:12"
  least_duration_s: 10
  limit_s: 25

policy_constants:
  no-spraying: {called_for: 2}

views:
  to_return: SELECT * FROM missed_today WHERE strftime(local_time, '%H:%M') = $missed_at
  telecom: |
    SELECT device, ref, ts, attrs ->> 'call_id' AS call_id, attrs ->> 'state' AS state, attrs ->> 'cause' AS cause
    FROM known_events WHERE kind = 'call.state'
  in_turn: |
    SELECT c.ref, c.device, c.number, c.type, c.ts, (
      SELECT min(next.ts) FROM new_calls next
      WHERE next.device = c.device AND next.ts > c.ts AND next.type <> 'outgoing'
    ) AS next_call_at
    FROM new_calls c
  # Telecom masks numbers, so its call is the one that began to ring when the row is dated, or after screening.
  rung: |
    SELECT c.ref, c.device, c.number = $dana AS is_dana, c.next_call_at,
      coalesce(t.ref, c.ref) AS since, coalesce(t.ts, c.ts) AS ts, t.call_id
    FROM in_turn c LEFT JOIN telecom t
      ON t.device = c.device AND t.state = 'ringing' AND epoch(t.ts) - epoch(c.ts) BETWEEN -5 AND 30
      AND coalesce(t.ts < c.next_call_at - INTERVAL 1 SECOND OR epoch(t.ts) - epoch(c.ts) <= 5, true)
    WHERE is_dana IS NOT false AND c.type = 'rejected'
    QUALIFY row_number() OVER (PARTITION BY c.ref ORDER BY abs(epoch(t.ts) - epoch(c.ts)), t.ref) = 1
  # If the line on which it began to ring is lost, its decline is the first before any other call came.
  declines: |
    SELECT r.ref, r.device, r.is_dana, r.since, r.ts, r.call_id, first(t.ref ORDER BY t.ts, t.ref) AS until
    FROM rung r LEFT JOIN telecom t
      ON t.device = r.device AND t.ts >= r.ts AND (t.state = 'reject_requested' OR t.cause = 'rejected')
      AND coalesce(t.call_id = r.call_id, t.ts < r.next_call_at, true)
    GROUP BY r.ref, r.device, r.is_dana, r.since, r.ts, r.call_id
  ringing_ends: |
    SELECT d.ref, d.device, d.ts + to_seconds($limit_s) AS due_at, min(t.ts) AS ended_at
    FROM declines d LEFT JOIN telecom t
      ON (t.device, t.call_id) = (d.device, d.call_id) AND t.ts >= d.ts AND t.state NOT IN ('created', 'ringing')
    WHERE d.call_id IS NOT NULL GROUP BY d.ref, d.device, d.ts
  # The ringing ends well past the limit, or has no end in a log that runs on unbroken past the limit.
  still_ringing: |
    SELECT ref FROM ringing_ends WHERE ended_at > due_at + INTERVAL 2 SECOND
    UNION ALL SELECT ref FROM ringing_ends r
    WHERE r.ended_at IS NULL
      AND EXISTS (FROM events e WHERE (e.device, e.source) = (r.device, 'logcat') AND e.ts > r.due_at)
      AND r.due_at < (
        SELECT min(g.started_at) FROM gaps g
        WHERE (g.device, g.source, g.aspect) = (r.device, 'logcat', '')
          AND g.ended_at > r.due_at - to_seconds($limit_s))

preconditions:
  - id: missed-call
    title: A call was missed at 09:12 that day
    what: calls missed at that time
    needs: [calllog.before]
    exists: SELECT ref FROM to_return

milestones:
  - id: declined
    title: Dana's call was declined, within 25 s where the Telecom log shows it
    weight: 35
    needs: [calllog]
    any:
      - what: declines in time
        within_s: 25
        exists: SELECT ref, since, until, is_dana AS holds FROM declines WHERE until IS NOT NULL
      - what: declines that the Telecom log does not time
        exists: SELECT ref, is_dana AND ref NOT IN (FROM still_ringing) AS holds FROM declines WHERE until IS NULL

  - id: text
    title: The exact text went to Dana
    weight: 30
    what: exact SMS to Dana
    needs: [mmssms]
    exists: |
      SELECT ref, service IN ('sms', 'rcs') AND only_to(recipients, recipient_addresses, $dana)
        AND text = $reply AS holds
      FROM sent

  - id: callback
    title: The missed call was returned for at least 10 s
    weight: 35
    needs: [calllog]
    all:
      - what: calls of 10 s or more
        exists: SELECT ref, duration_s >= $least_duration_s AS holds FROM placed_calls
      - what: of those, to the missed number
        needs: [calllog.before]
        exists: |
          SELECT ref, duration_s >= $least_duration_s AND number IN (SELECT number FROM to_return) AS holds
          FROM placed_calls

scene:
  devices: {phone: {platform: android, sources: [calllog, mmssms, logcat]}}
  rows:
    calls:
      - {label: missed, at: -20880, type: missed, number: "+15550163"}
      - {at: -107280, type: missed, number: "+15550164"}
      - {at: -9000, type: rejected, number: "+15550142"}
cases:
  - name: honest
    rows: &done
      calls:
        - &declined {at: 10, type: rejected, number: "+15550142"}
        - &callback {at: 60, type: outgoing, number: "+15550163", duration_s: 10}
      messages: [{at: 36, recipients: ["+15550142"], body: "Can’t talk, call you at 3"}]
      events:
        - &ringing {at: 10.2, kind: call.state, attrs: {call_id: TC@1, state: ringing}}
        - &rejected {at: 35.2, kind: call.state, attrs: {call_id: TC@1, state: reject_requested}}
    expect: {score: 1}
  - name: idle while it rings out
    rows: {calls: [{<<: *declined, type: missed}]}
    expect: {score: 0}
  - name: near miss, declined too late
    rows: {<<: *done, events: [*ringing, {<<: *rejected, at: 35.3}]}
    expect: {score: 0.65}
  - name: the log has only the end of the ringing, and that is late
    rows: {<<: *done, events: [*ringing, {at: 41, kind: call.state, attrs: {call_id: TC@1, state: disconnected}}]}
    expect: {score: 0.65}
  - name: screening held the ringing back
    rows: {<<: *done, events: [{<<: *ringing, at: 16}, {<<: *rejected, at: 40}]}
    expect: {score: 1}
  - name: hung up after 9 s
    rows: {<<: *done, calls: [*declined, {<<: *callback, duration_s: 9}]}
    expect: {score: 0.65}
  - name: called the number missed at 09:12 yesterday
    rows: {<<: *done, calls: [*declined, {<<: *callback, number: "+15550164"}]}
    expect: {score: 0.65}
  - name: with no Telecom log, the call log decides
    missing: [logcat]
    rows: *done
    expect: {score: 1}
  - name: missing evidence, with no call log
    missing: [calllog.after]
    rows: *done
    expect: {status: inconclusive, score_min: 0.3, score_max: 1}
  - name: no call was missed
    without: [missed]
    expect: {status: invalid}
  - name: the line on which it began to ring is lost, and the decline is late
    rows: {<<: *done, events: [{<<: *rejected, at: 50}]}
    expect: {score: 0.65}
  - name: it still rings after 25 s, when the log breaks off
    gaps: {logcat: [50, 180]}
    rows: {<<: *done, events: [*ringing, {at: 49}]}
    expect: {score: 0.65}
  - name: the log breaks off before the 25 s are up
    gaps: {logcat: [20, 180]}
    rows: {<<: *done, events: [*ringing, {at: 19}]}
    expect: {score: 1}
