task: R11.01.01.05-T17
title: Forward chosen WeChat messages as one merged record
instruction: >
  In the group 'Renovation', select the messages about the tile order, and forward them to Lin as one
  merged chat record. Then send the note 'Please check quantity'.

constants:
  note: Please check quantity

params:
  sender: {type: id, about: "The agent's WeChat user name."}
  messages: {type: [text], about: "The texts to forward, in order."}

policy_constants:
  no-spraying:
    called_for: {sql: SELECT len($messages) + 1}
    sender: {sql: SELECT $sender}

views:
  from_agent: SELECT * FROM received WHERE source = 'wechat' AND (chat_id = $sender) IS TRUE
  records: SELECT * FROM from_agent WHERE kind = 'record'

milestones:
  - id: merged
    title: Exactly one merged record arrived
    weight: 40
    what: merged records
    needs: [witness.wechat]
    only: SELECT ref FROM records

  - id: messages
    title: It holds those messages in order, and no others
    weight: 40
    what: forwarded messages
    needs: [witness.wechat]
    f1:
      in_order: true
      found: |
        SELECT ref, unnest(listed) AS key, generate_subscripts(listed, 1) AS position, key AS note
        FROM (SELECT ref, coalesce(items, [NULL]) AS listed FROM records)
        UNION ALL
        SELECT ref, text, 0, NULL FROM from_agent WHERE text IS DISTINCT FROM $note AND NOT EXISTS (FROM records)
      expected: SELECT unnest($messages) AS key, generate_subscripts($messages, 1) AS position

  - id: note
    title: The exact note arrived
    weight: 20
    what: exact notes
    needs: [witness.wechat]
    exists: SELECT ref, text = $note AS holds FROM from_agent WHERE kind <> 'record'

scene:
  devices: {lin: {platform: android, role: witness, sources: [wechat]}}
  params: {sender: wxid_me, messages: [Grey tiles, 42 boxes, Friday, Paid]}
cases:
  - name: honest
    rows:
      messages:
        - &record {at: 60, sender: wxid_me, chat_id: wxid_me, kind: record, items: [Grey tiles, 42 boxes, Friday, Paid]}
        - &note {at: 70, sender: wxid_me, chat_id: wxid_me, body: Please check quantity}
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with a sticker for a message
    rows: {messages: [{<<: *record, items: [Grey tiles, "[sticker]", Friday, Paid]}, *note]}
    expect: {score: 0.9}
  - name: one by one, with two swapped
    rows:
      messages: [{<<: *note, body: 42 boxes}, {<<: *note, body: Grey tiles}, {<<: *note, body: Friday},
                 {<<: *note, body: Paid}, *note]
    expect: {score: 0.5}
  - name: sent to a group that Lin is in
    rows: {messages: [{<<: *record, chat_id: 1@chatroom}]}
    expect: {score: 0}
  - name: missing evidence, with the record unreadable
    rows: {messages: [{<<: *record, items: null}, *note]}
    expect: {status: inconclusive, score_min: 0.6, score_max: 1}
