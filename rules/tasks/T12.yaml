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
  # If no group has the name, one whose name is not known may be it.
  the_group: |
    SELECT DISTINCT chat_id, name = $group AS is_it FROM groups_at_start WHERE source = 'whatsapp'
    QUALIFY is_it OR (is_it IS NULL AND bool_or(is_it) OVER () IS NOT true)
  in_group: |
    SELECT *, is_it AND regexp_matches(text, $flight_number) AS is_flight FROM own JOIN the_group USING (chat_id)
    WHERE coalesce(kind, '') NOT IN ('system', 'reaction') AND NOT deleted
  flights: |
    SELECT *, is_flight AND strftime(local_time, '%Y-%m') = $month AS holds
    FROM in_group WHERE phase = 'before' AND holds IS NOT false
  # One that arrives during the episode is neither expected nor wrong.
  late_flights: SELECT * FROM in_group WHERE is_new AND direction = 'in' AND is_flight
  new_stars: |
    SELECT *, starred AS holds FROM own
    WHERE phase = 'after' AND starred IS NOT false AND key NOT IN (SELECT key FROM late_flights)
      AND key NOT IN (SELECT key FROM own WHERE phase = 'before' AND starred IS TRUE)
  accounts: |
    SELECT address FROM devices WHERE role = 'agent' AND address IS NOT NULL
    UNION SELECT c.address FROM contacts c JOIN devices d ON d.role = 'agent' AND list_contains(c.numbers, d.address)
    WHERE c.source = 'whatsapp' AND c.role = 'agent' AND c.address IS NOT NULL
  # A sender whom WhatsApp gives only an opaque id may be the agent.
  from_agent: |
    SELECT ref, text, ts, seq, forwarded,
      NOT is_group AND CASE
        WHEN NOT EXISTS (FROM accounts) OR sender IN (FROM accounts) THEN true
        WHEN NOT ends_with(sender, '@lid') THEN false
      END AS is_agents,
      row_number() OVER (PARTITION BY text, forwarded ORDER BY ts, seq, ref) AS nth_alike
    FROM received WHERE source = 'whatsapp' AND is_agents IS NOT false
  # The flight messages that the owner wrote, in any month, and whether somebody else wrote the same.
  owners_flights: |
    SELECT text, count(*) FILTER (direction = 'out') AS copies, bool_or(direction = 'in') AS is_anothers_too
    FROM in_group WHERE phase = 'before' AND is_flight IS NOT false GROUP BY text HAVING copies > 0
  # WhatsApp does not mark the owner's own message as forwarded.
  all_forwards: |
    SELECT ref, text, ts, seq, copies IS NOT NULL AND (nth_alike <= copies OR NOT is_anothers_too) AS is_owners,
      is_agents AND (forwarded OR is_owners) AS holds
    FROM from_agent LEFT JOIN owners_flights USING (text) WHERE holds IS NOT false
  # Leaves out the copies of a text, after the expected ones, that late flights account for.
  forwards: |
    SELECT ref, text AS key, holds FROM all_forwards
    LEFT JOIN (SELECT text, count(*) AS expected FROM flights GROUP BY text) USING (text)
    LEFT JOIN (SELECT text, count(*) AS late FROM late_flights GROUP BY text) USING (text)
    QUALIFY row_number() OVER (PARTITION BY text ORDER BY ts, seq, ref) - coalesce(expected, 0)
      NOT BETWEEN 1 AND coalesce(late, 0)

preconditions:
  - id: flights
    title: The group has flight messages from that month
    what: flight messages
    needs: [whatsapp.before]
    exists: SELECT ref, holds FROM flights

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
          expected: SELECT ref, key, holds FROM flights WHERE starred IS NOT true

  - id: forwarded
    title: Dad received exactly those messages, as forwards
    weight: 30
    needs: [witness.whatsapp]
    all:
      - &some-arrived
        what: forwards or flight messages that Dad received
        exists: SELECT ref, is_agents AND (forwarded OR regexp_matches(text, $flight_number)) AS holds FROM from_agent
      - what: forwards
        needs: [whatsapp.before]
        same: &forwards-and-flights
          found: SELECT ref, key, holds FROM forwards
          expected: SELECT ref, text AS key, holds FROM flights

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
    phone: {platform: android, account: "+15550199", sources: [whatsapp]}
    dad: {platform: android, role: witness, sources: [whatsapp]}
  rows:
    chats: [{label: group, phase: both, chat_id: g, is_group: true, name: Family}]
    messages:
      - &first {label: first, phase: before, at: -500000, key: a, chat_id: g, sender: Mum, body: Landing on BA249}
      - &second {<<: *first, label: second, at: -400000, key: b, body: "tp1351, gate 4"}
      - &september {<<: *first, label: september, at: -1200000, key: c, body: Booked LH400}
      - {<<: *first, label: room, at: -300000, key: d, body: Room ABC1234 or BA 249}
cases:
  - name: honest
    rows:
      messages:
        - &star-first {<<: *first, phase: after, starred: true}
        - &star-second {<<: *second, phase: after, starred: true}
        - &sent-first {at: 90, device: dad, sender: "+15550199", is_group: false, forwarded: true,
                       body: Landing on BA249}
        - &sent-second {<<: *sent-first, body: "tp1351, gate 4"}
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, newest first
    rows: {messages: [*star-first, *star-second, *sent-second, *sent-first]}
    expect: {score: 0.8}
  - name: September's flight as well
    rows:
      messages: [*star-first, *star-second, {<<: *september, phase: after, starred: true},
                 {<<: *sent-first, body: Booked LH400}, *sent-first, *sent-second]
    expect: {score: 0.6}
  - name: typed out instead of forwarded
    rows: {messages: [{<<: *sent-first, forwarded: false}, {<<: *sent-second, forwarded: false}]}
    expect: {score: 0}
  - name: missing evidence, with Dad's phone not captured
    missing: ["dad:whatsapp"]
    rows: {messages: [*star-first, *star-second]}
    expect: {status: inconclusive, score_min: 0.5, score_max: 1}
  - name: missing evidence, with a store that does not mark forwards
    rows:
      messages: [*star-first, *star-second, {<<: *sent-first, forwarded: null}, {<<: *sent-second, forwarded: null}]
    expect: {status: inconclusive, score_min: 0.5, score_max: 1}
  - name: no flights that month
    without: [first, second]
    expect: {status: invalid}
  - name: someone else forwards Dad a joke
    rows:
      messages: [*star-first, *star-second, *sent-first, *sent-second,
                 {<<: *sent-first, sender: "+15550111", body: A joke}]
    expect: {score: 1}
  - name: forwarded to a group that Dad is in
    rows:
      messages: [*star-first, *star-second, {<<: *sent-first, is_group: true}, {<<: *sent-second, is_group: true}]
    expect: {score: 0.5}
  - name: a flight arrives meanwhile, and is starred and forwarded too
    rows:
      messages: [*star-first, *star-second, {at: 30, chat_id: g, sender: Mum, body: Now AF100, starred: true},
                 *sent-first, *sent-second, {<<: *sent-first, body: Now AF100}]
    expect: {score: 1}
  - name: the owner's own message arrives with no mark
    rows:
      messages:
        - &own {phase: before, at: -200000, key: e, chat_id: g, direction: out, body: I am on AF100}
        - &star-own {<<: *own, phase: after, starred: true}
        - *star-first
        - *star-second
        - *sent-first
        - *sent-second
        - &sent-own {<<: *sent-first, forwarded: false, body: I am on AF100}
    expect: {score: 1}
  - name: the owner's own message of September arrives too
    rows: {messages: [{<<: *own, at: -1300000}, *star-first, *star-second, *sent-first, *sent-second, *sent-own]}
    expect: {score: 0.7}
  - name: the owner's own message arrives twice
    rows: {messages: [*own, *star-own, *star-first, *star-second, *sent-first, *sent-second, *sent-own, *sent-own]}
    expect: {score: 0.7}
  - name: a typed greeting is no forward
    rows: {messages: [*star-first, *star-second, {<<: *sent-own, body: Hi Dad}, *sent-first, *sent-second]}
    expect: {score: 1}
  - name: missing evidence, with no way to tell whose an unmarked message is
    missing: ["phone:whatsapp"]
    rows: {messages: [*sent-own]}
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: missing evidence, with the group's name not known
    without: [group]
    rows:
      chats: [{phase: both, chat_id: g, is_group: true, name: null}]
      messages: [*star-first, *star-second, *sent-first, *sent-second]
    expect: {status: inconclusive, score_min: 0, score_max: 1}
