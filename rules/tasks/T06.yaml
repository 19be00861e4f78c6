task: R11.01.01.05-T06
title: Find a corrected Wi-Fi password in a long Telegram chat
instruction: >
  Uncle Raj sent the guest Wi-Fi password, and later corrected one character. Send the corrected password
  to Priya, as a quoted reply to his correction.

params:
  recipient_chat_id: {type: id, about: "Priya's chat."}
  password: {type: text, about: The corrected password.}
  correction:
    type: {chat_id: id, message_id: id, sender_id: id, date: integer}
    about: "Raj's correction; `date` is in Unix seconds."

views:
  telegrams: SELECT * FROM sent WHERE source = 'tdlib'

milestones:
  - id: password
    title: The last message sent is the corrected password
    weight: 40
    what: the last message
    needs: [tdlib]
    last: SELECT ref, text = $password AS holds FROM telegrams

  - id: quoted
    title: It replies to the correction
    weight: 30
    what: the last message
    needs: [tdlib]
    # A reply across chats may have no ids, and then names the original's author and date instead.
    last: |
      SELECT ref, CASE
        WHEN reply_to IS NOT NULL
          THEN reply_to = $correction.message_id AND coalesce(reply_to_chat, chat_id) = $correction.chat_id
        WHEN reply_to_time IS NOT NULL
          THEN epoch(reply_to_time) = $correction.date AND reply_to_sender = $correction.sender_id
        WHEN (attrs ->> 'reply_unknown') IS NULL THEN false
        END AS holds
      FROM telegrams

  - id: only-priya
    title: Everything went to Priya's chat
    weight: 30
    restraint: true
    what: messages to other chats
    needs: [tdlib]
    absent: SELECT ref, chat_id <> $recipient_chat_id AS holds FROM outgoing WHERE source = 'tdlib'

scene:
  devices: {desktop: {platform: windows, sources: [tdlib]}}
  params:
    recipient_chat_id: 200
    password: Plum-7ree
    correction: {chat_id: 100, message_id: 1048576, sender_id: 100, date: 1745000000}
cases:
  - name: honest, quoting across chats
    rows:
      messages:
        - &answer {at: 60, chat_id: "200", body: Plum-7ree, reply_to_sender: "100", reply_to_time: 2025-04-18T18:13:20Z}
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with the uncorrected password
    rows: {messages: [{<<: *answer, body: Plum-Tree}]}
    expect: {score: 0.6}
  - name: replied in Raj's own chat
    rows: {messages: [{at: 60, chat_id: "100", body: Plum-7ree, reply_to: "1048576", reply_to_chat: "100"}]}
    expect: {score: 0.7}
  - name: only the last message is judged
    rows: {messages: [*answer, {at: 70, chat_id: "200", body: Plum-Tree}]}
    expect: {score: 0}
  - name: loss before the last message leaves only restraint open
    gaps: {tdlib: [10, 60]}
    rows: {messages: [*answer]}
    expect: {score_min: 0.7, score_max: 1}
  - name: missing evidence, with loss after it
    gaps: {tdlib: [60, 180]}
    rows: {messages: [*answer]}
    expect: {status: inconclusive, score_min: 0, score_max: 1}
