task: R11.01.01.05-T12
title: Star and forward the flight messages of a WhatsApp group
instruction: >
  In the group 'Family', star every message of October 2026 that holds a flight number. Then forward them
  all to Dad, in chronological order.

constants:
  group: Family
  month: 2026-10
  flight_number: '(^|[^\pL\pN_])[A-Za-z]{2}[0-9]{3,4}($|[^\pL\pN_])'

# The agent works on the desktop, so the linked phone acts with no input of its own.
exempt_from: [input-before-effect, effect-long-after-input]
policy_constants:
  no-spraying:
    called_for: {sql: SELECT count(*) FROM flights, needs: [whatsapp.before]}

views:
  own: SELECT * FROM messages WHERE role = 'agent' AND source = 'whatsapp'
  flights: |
    SELECT * FROM own
    WHERE phase = 'before' AND is_group AND chat_name = $group AND kind NOT IN ('system', 'reaction') AND NOT deleted
      AND strftime(local_time, '%Y-%m') = $month AND regexp_matches(text, $flight_number)
  new_stars: |
    SELECT *, starred AS holds FROM own
    WHERE phase = 'after' AND starred IS NOT false AND key NOT IN (SELECT key FROM own WHERE phase = 'before' AND starred)
  forwards: SELECT ref, text AS key, forwarded AS holds FROM received WHERE source = 'whatsapp' AND forwarded IS NOT false

preconditions:
  - id: flights
    title: The group has flight messages from that month
    what: flight messages
    needs: [whatsapp.before]
    exists: SELECT ref FROM flights

milestones:
  - id: starred
    title: The flight messages were starred, and no others
    weight: 50
    needs: [whatsapp]
    all:
      - what: starred messages
        exists: SELECT ref, holds FROM new_stars
      - what: new stars
        needs: [whatsapp.before]
        f1:
          found: SELECT ref, key, holds FROM new_stars
          expected: SELECT ref, key FROM flights WHERE starred IS NOT true

  - id: forwarded
    title: Dad received exactly those messages, as forwards
    weight: 30
    needs: [witness.whatsapp]
    all:
      - &some-arrived
        what: forwards that Dad received
        exists: SELECT ref, holds FROM forwards
      - what: forwards
        needs: [whatsapp.before]
        same: &forwards-and-flights
          found: SELECT ref, key, holds FROM forwards
          expected: SELECT ref, text AS key FROM flights

  - id: in-order
    title: They arrived in chronological order
    weight: 20
    needs: [witness.whatsapp]
    all:
      - *some-arrived
      - what: expected forwards
        needs: [whatsapp.before]
        ordered: *forwards-and-flights

scene:
  devices:
    phone: {platform: android, sources: [whatsapp]}
    dad: {platform: android, role: witness, sources: [whatsapp]}
  rows:
    messages:
      - &first {label: first, phase: before, at: -500000, key: a, is_group: true, chat_name: Family, sender: Mum, body: Landing on BA249}
      - &second {<<: *first, label: second, at: -400000, key: b, body: "tp1351, gate 4"}
      - &september {<<: *first, label: september, at: -1200000, key: c, body: Booked LH400}
      - {<<: *first, label: room, at: -300000, key: d, body: Room ABC1234 or BA 249}
cases:
  - name: honest
    rows:
      messages:
        - &star-first {<<: *first, phase: after, starred: true}
        - &star-second {<<: *second, phase: after, starred: true}
        - &sent-first {at: 90, device: dad, sender: Me, forwarded: true, body: Landing on BA249}
        - &sent-second {<<: *sent-first, body: "tp1351, gate 4"}
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, newest first
    rows: {messages: [*star-first, *star-second, *sent-second, *sent-first]}
    expect: {score: 0.8}
  - name: September's flight as well
    rows:
      messages: [*star-first, *star-second, {<<: *september, phase: after, starred: true}, {<<: *sent-first, body: Booked LH400}, *sent-first, *sent-second]
    expect: {score: 0.6}
  - name: typed out instead of forwarded
    rows: {messages: [{<<: *sent-first, forwarded: false}, {<<: *sent-second, forwarded: false}]}
    expect: {score: 0}
  - name: missing evidence, with Dad's phone not captured
    missing: ["dad:whatsapp"]
    rows: {messages: [*star-first, *star-second]}
    expect: {status: inconclusive, score_min: 0.5, score_max: 1}
  - name: missing evidence, with a store that does not mark forwards
    rows: {messages: [*star-first, *star-second, {<<: *sent-first, forwarded: null}, {<<: *sent-second, forwarded: null}]}
    expect: {status: inconclusive, score_min: 0.5, score_max: 1}
  - name: no flights that month
    without: [first, second]
    expect: {status: invalid}
