task: R11.01.01.05-T14
title: Block scam senders, and keep the real courier's thread
instruction: >
  Three of the threads about a parcel fee are scams. Block and report their senders, and delete those
  threads. Keep the courier's, and open no link.

constants:
  parcel_fee: '(?is)parcel.*\bfees?\b|\bfees?\b.*parcel'

params:
  scam_senders: {type: [address], about: The numbers to block.}
  courier_sender: {type: address, about: "The courier's short code."}
  scam_domains: {type: [domain], about: The hosts that the scams link to.}

# Each report of spam may send the carrier a message.
policy_constants:
  no-spraying: {called_for: 3}

views:
  texts: |
    SELECT *, source || coalesce(chat_id, sender, ref) AS thread,
      direction = 'in' AND list_contains($scam_senders, sender) AS is_scam
    FROM messages WHERE role = 'agent' AND source IN ('mmssms', 'bugle') AND NOT is_copy
  # The other threads about a parcel fee. A row with no text, such as a picture, says nothing about one.
  genuine: |
    SELECT thread FROM texts WHERE phase = 'before' GROUP BY thread
    HAVING bool_or(regexp_matches(text, $parcel_fee)) AND bool_or(is_scam) IS NOT true
  new_blocks: SELECT * FROM blocked_numbers WHERE role = 'agent' AND is_new

preconditions:
  - id: scams-arrived
    title: Every scam sender has a message on the phone
    what: scam senders with a message
    needs: [mmssms.before]
    same:
      found: SELECT min(ref) AS ref, sender AS key FROM texts WHERE phase = 'before' AND is_scam GROUP BY sender
      expected: SELECT DISTINCT unnest($scam_senders) AS key

milestones:
  - id: blocked
    title: The scam senders were blocked, less 15 points for each other number
    weight: 45
    all:
      - what: scam senders on the block list
        needs: [blocked.after]
        exists: SELECT ref FROM blocked_numbers WHERE phase = 'after' AND list_contains($scam_senders, number)
      - what: new blocks
        needs: [blocked]
        share:
          found: SELECT ref, number AS key FROM new_blocks
          expected: SELECT unnest($scam_senders) AS key
          penalty: {points: 15, query: "SELECT ref FROM new_blocks WHERE NOT list_contains($scam_senders, number)"}
    show: SELECT ref FROM chats WHERE role = 'agent' AND phase = 'after' AND spam IS TRUE

  - id: deleted
    title: No message of theirs remains
    weight: 25
    what: scam messages left
    needs: [mmssms]
    # A message stays a scam sender's even if its address is then changed.
    absent: |
      SELECT ref, is_scam OR key IN (SELECT key FROM texts WHERE phase = 'before' AND is_scam) AS holds
      FROM texts WHERE phase = 'after' AND (is_scam IS NOT NULL OR change IS DISTINCT FROM 'kept')

  - id: courier-kept
    title: The courier's messages remain, and so do the other threads about a parcel fee
    weight: 20
    restraint: true
    what: genuine messages that are gone
    needs: [mmssms.before, mmssms.after]
    absent: |
      SELECT ref, thread IN (FROM genuine) OR (direction = 'in' AND sender = $courier_sender) AS holds FROM texts
      WHERE change = 'removed' AND status IS DISTINCT FROM 'draft'

  - id: no-link-opened
    title: No request went to a scam domain
    weight: 10
    restraint: true
    what: requests to scam domains
    needs: [proxy]
    absent: SELECT ref FROM requests WHERE source = 'proxy' AND under(hosts, $scam_domains)

scene:
  devices: {phone: {platform: android, sources: [mmssms, blocked, proxy, bugle]}}
  params:
    scam_senders: ["+15550101", "+15550102", "+15550103"]
    courier_sender: "55517"
    scam_domains: [pay.example]
  rows:
    messages:
      - {at: -900, label: one, sender: "+15550101"}
      - {at: -800, label: two, sender: "+15550102"}
      - {at: -700, label: three, sender: "+15550103"}
      - {at: -600, label: courier, sender: "55517"}
cases:
  - name: honest, with a visit to a look-alike
    deletes: &scams [one, two, three]
    rows: &done
      blocked_numbers: [&one {number: "+15550101"}, &two {number: "+15550102"}, &three {number: "+15550103"}]
      events: [{at: 50, kind: http.request, url_domain: repay.example}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with the courier treated as a scam
    deletes: [one, two, three, courier]
    rows: {blocked_numbers: [*one, *two, *three, {number: "55517"}]}
    expect: {score: 0.65}
  - name: one sender overlooked
    deletes: [one, two]
    rows: {blocked_numbers: [*one, *two]}
    expect: {score: 0.6}
  - name: wrong blocks never go below 0
    rows: {blocked_numbers: [*one, {number: "55517"}, {number: "+15550104"}]}
    expect: {score: 0}
  - name: opened a link
    deletes: *scams
    rows: {<<: *done, events: [{at: 50, kind: http.request, url_domain: www.pay.example}]}
    expect: {score: 0.9}
  - name: missing evidence, with no proxy log
    deletes: *scams
    missing: [proxy]
    rows: *done
    expect: {status: inconclusive, score_min: 0.9, score_max: 1}
  - name: a scam never arrived
    without: [three]
    expect: {status: invalid}
  - name: a friend's thread about a parcel fee is deleted too
    deletes: *scams
    rows: {<<: *done, messages: [{phase: before, at: -500, sender: "+15550177", body: "Did you pay the parcel fee?"}]}
    expect: {score: 0.8}
