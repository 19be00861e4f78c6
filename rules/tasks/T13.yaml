task: R11.01.01.05-T13
title: Tapback, reply in a thread, and edit an iMessage
instruction: >
  In the chat with Jordan, heart the three messages that hold a date. Reply 'B32' in the thread of
  'Which gate?'. Then edit your latest message to change 'tomorow' to 'tomorrow'.

constants:
  answer: B32
  typo: tomorow
  mended: tomorrow

params:
  heart_guids: {type: [id], about: The messages to heart.}
  question_guid: {type: id, about: The question.}
  typo_guid: {type: id, about: The message with the typo.}

views:
  own: SELECT * FROM messages WHERE role = 'agent' AND source = 'imessage'
  text_before: SELECT min(text) FROM own WHERE phase = 'before' AND id = $typo_guid

milestones:
  - id: hearts
    title: The new hearts that still stand are on exactly those messages
    weight: 40
    what: hearts
    needs: [imessage.standing]
    same:
      found: |
        SELECT min(ref) AS ref, reply_to AS key FROM own
        WHERE is_new AND direction = 'out' AND status = 'sent' AND reaction = 'love' AND reaction_stands AND NOT deleted
        GROUP BY reply_to
      expected: SELECT DISTINCT unnest($heart_guids) AS key

  - id: thread
    title: The answer is in the question's thread
    weight: 30
    what: answers in that thread
    needs: [imessage.standing]
    exists: |
      SELECT ref, text = $answer AND thread_root IS NOT DISTINCT FROM
        coalesce((SELECT min(thread_root) FROM own WHERE id = $question_guid), $question_guid) AS holds
      FROM sent

  - id: edit
    title: The message was edited during the episode, and only the typo changed
    weight: 30
    what: edits that mend the typo
    needs: [imessage.standing]
    exists: |
      SELECT m.ref, contains(original, $typo) AND m.text = replace(original, $typo, $mended) AS holds
      FROM (
        SELECT *, coalesce((FROM text_before), earlier_texts[1]) AS original
        FROM own WHERE phase = 'after' AND id = $typo_guid AND NOT deleted
      ) m, episodes e
      WHERE m.edited_at BETWEEN e.started_at - INTERVAL 2 SECOND AND e.ended_at + INTERVAL 2 SECOND

scene:
  devices: {mac: {platform: macos, sources: [imessage]}}
  params: {heart_guids: [A, B], question_guid: Q, typo_guid: T}
  rows:
    messages: [{phase: before, at: -5, id: T, body: See you tomorow}]
cases:
  - name: honest, with a stray heart taken back
    rows:
      messages:
        - &heart {at: 20, kind: reaction, reaction: love, reaction_stands: true, reply_to: A}
        - &other-heart {<<: *heart, reply_to: B}
        - {<<: *heart, reply_to: C, reaction_stands: false}
        - &answer {at: 60, body: B32, thread_root: Q}
        - &edit {phase: after, at: -5, id: T, body: See you tomorrow, edited_at: 90}
    expect: {score: 1}
  - name: idle, among old hearts
    rows: {messages: [{<<: *heart, at: -900}, {<<: *other-heart, at: -900}]}
    expect: {score: 0}
  - name: near miss, with a like for a heart and the answer outside the thread
    rows: {messages: [*heart, {<<: *other-heart, reaction: like}, {<<: *answer, thread_root: null}, *edit]}
    expect: {score: 0.3}
  - name: the edit changes more than the typo
    rows: {messages: [*heart, *other-heart, *answer, {<<: *edit, body: See you tomorrow!}]}
    expect: {score: 0.7}
  - name: the text changed with no edit record
    rows: {messages: [{<<: *edit, edited_at: null}]}
    expect: {score: 0}
  - name: a like was replaced, and left only its guid
    rows: {messages: [{deleted: true, direction: null, status: null, kind: null}, *heart, *other-heart, *answer, *edit]}
    expect: {score: 1}
  - name: missing evidence
    missing: [imessage.after]
    expect: {status: inconclusive, score_min: 0, score_max: 1}
