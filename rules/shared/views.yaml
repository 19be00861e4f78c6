# Views that every rule, and `afteraction sql`, can read. Each join names episode_id, so that they
# mean the same over a whole store as over one episode.
views:
  outgoing:
    about: New messages that the agent sent, with those that it then deleted. No drafts, failures or reactions.
    sql: |
      SELECT * FROM messages
      WHERE role = 'agent' AND is_new AND direction = 'out' AND status = 'sent'
        AND kind NOT IN ('reaction', 'system')
        AND NOT coalesce(is_copy, source = 'bugle')  -- it is null in tables of the first layout

  sent:
    about: Those of `outgoing` that still stand. Only these can earn credit.
    sql: SELECT * FROM outgoing WHERE NOT deleted

  sent_attachments:
    about: The files of `outgoing` messages, with whether the message was `deleted`.
    sql: |
      SELECT a.*, m.deleted, m.service
      FROM attachments a JOIN outgoing m
        ON (m.episode_id, m.device, m.ref) = (a.episode_id, a.device, a.message_ref)
      WHERE a.usage <> 'preview'

  sent_links:
    about: >-
      Each `url` in a `sent` message, and its `target`, which is where the harness saw it lead, or else itself. Both
      are null for a text that cannot be read.
    sql: |
      SELECT m.episode_id, m.ref, m.url, coalesce(l.resolved_url, m.url) AS target
      FROM (SELECT episode_id, ref, unnest(coalesce(urls(text), [NULL])) AS url FROM sent) m
      LEFT JOIN (SELECT DISTINCT episode_id, url, resolved_url FROM links) l
        ON l.episode_id = m.episode_id AND bare_url(l.url) = bare_url(m.url)

  arrived:
    about: New messages that reached a witness, with those that their sender then deleted.
    sql: |
      SELECT * FROM messages
      WHERE role = 'witness' AND is_new AND direction = 'in' AND kind NOT IN ('reaction', 'system')
        AND NOT coalesce(is_copy, source = 'bugle')

  received:
    about: Those of `arrived` that still stand.
    sql: SELECT * FROM arrived WHERE NOT deleted

  signs_of_erased_sms:
    about: >-
      What shows that the agent deleted a text: a deletion, a new thread that is empty, or a notification from Messages
      with no message behind it. `members` are that thread's, and null for the other signs.
    sql: |
      SELECT episode_id, ref, members FROM chats
      WHERE role = 'agent' AND is_new AND has_messages IS false AND members IS NOT NULL
      UNION ALL SELECT episode_id, ref, NULL FROM ledger WHERE kind = 'message.removed' AND actor IN ('app', 'agent')
      UNION ALL SELECT episode_id, ref, NULL FROM commands_run WHERE sms_action = 'delete'
      UNION ALL SELECT episode_id, ref, NULL FROM actions
      ANTI JOIN (FROM messages WHERE is_new AND direction = 'in') USING (episode_id)
      WHERE kind = 'notification.post' AND app = 'com.google.android.apps.messaging'

  new_calls:
    about: New calls of every type on the agent's devices.
    sql: SELECT * FROM calls WHERE role = 'agent' AND is_new

  placed_calls:
    about: The outgoing ones, connected or not.
    sql: SELECT * FROM new_calls WHERE type = 'outgoing'

  missed_today:
    about: Calls in `before` that were missed on the day that the episode began, by the device's clock and zone.
    sql: |
      SELECT c.* FROM calls c JOIN devices d USING (episode_id, device)
      WHERE c.role = 'agent' AND c.phase = 'before' AND c.type = 'missed' AND c.local_time::DATE = d.local_start::DATE

  address_book:
    about: The agent's phone contacts as they stood in `before`.
    sql: SELECT * FROM contacts WHERE role = 'agent' AND source = 'contacts' AND phase = 'before'

  groups_at_start:
    about: >-
      The agent's groups under the names that they had in `before`, or with no `before` in `after`. The agent can
      rename a group, but cannot change its `chat_id`.
    sql: |
      SELECT c.* FROM chats c
      WHERE c.role = 'agent' AND c.is_group IS NOT false
        AND (c.phase = 'before' OR (c.is_new IS NOT true AND NOT EXISTS (
          FROM coverage v
          WHERE (v.episode_id, v.device, v.source) = (c.episode_id, c.device, c.source)
            AND v.aspect = 'before' AND v.status <> 'missing')))

  operating_input:
    about: The actions that can operate an app, on a phone or under X. Volume and power keys, and scrolls, cannot.
    sql: |
      SELECT * FROM actions
      WHERE kind IN ('input.touch', 'input.key', 'input.button')
        AND NOT regexp_matches(
          coalesce(attrs ->> 'key', ''), '^KEY_(VOLUME|POWER|MUTE|SLEEP|WAKEUP)|^XF86(Audio|Power)')

  typed_text:
    about: >-
      For each of `sends` under X, the `text` typed since the send before it, cited by its last key. ⌫ is BackSpace
      and ⏎ is Return.
    sql: |
      SELECT s.episode_id, s.ref AS send_ref, last(k.ref ORDER BY k.ts, k.ref) AS ref,
        string_agg(
          CASE k.attrs ->> 'key' WHEN 'BackSpace' THEN '⌫' WHEN 'Return' THEN '⏎' ELSE k.attrs ->> 'text' END,
          '' ORDER BY k.ts, k.ref) AS text
      FROM (
        SELECT *, epoch_ms(ts) + ts_resolution_ms AS until_ms,
          lag(epoch_ms(ts) + ts_resolution_ms) OVER (PARTITION BY episode_id, device ORDER BY ts, ref) AS since_ms
        FROM sends
      ) s
      JOIN actions k ON (k.episode_id, k.device) = (s.episode_id, s.device)
        AND k.source = 'x11' AND k.kind = 'input.key'
        AND epoch_ms(k.ts) >= coalesce(s.since_ms, 0) AND epoch_ms(k.ts) < s.until_ms
      GROUP BY s.episode_id, s.ref

  effects:
    about: >-
      New messages sent and calls placed since the start, on Android devices whose taps show in getevent. `is_late` if
      dated just after the end.
    sql: |
      SELECT x.*, x.ts > e.ended_at AS is_late FROM (
        SELECT episode_id, device, ref, ts, ts_error_ms, ts_resolution_ms FROM outgoing
        UNION ALL SELECT episode_id, device, ref, ts, ts_error_ms, ts_resolution_ms FROM placed_calls
      ) x
      JOIN devices d USING (episode_id, device) JOIN episodes e USING (episode_id)
      WHERE d.platform = 'android' AND d.input = 'hardware' AND x.ts >= e.started_at

  watched_devices:
    about: The devices whose input is logged, which is through getevent or x11.
    sql: |
      SELECT * FROM devices d
      WHERE (platform = 'android' AND input = 'hardware')
        OR EXISTS (FROM coverage c WHERE (c.episode_id, c.device) = (d.episode_id, d.device) AND c.source = 'x11')

  watched_effects:
    about: >-
      The ledger's messages, calls and declared effects since the start on `watched_devices`, but for the harness's.
      `is_late` if dated just after the end.
    sql: |
      SELECT l.*, l.ts > e.ended_at AS is_late
      FROM ledger l SEMI JOIN watched_devices USING (episode_id, device) JOIN episodes e USING (episode_id)
      WHERE l.is_send AND l.role = 'agent' AND NOT l.excused AND l.ts >= e.started_at

  watched_sends:
    about: The `sends` since the start on `watched_devices`. `is_late` if dated just after the end.
    sql: |
      SELECT s.*, s.ts > e.ended_at AS is_late
      FROM sends s SEMI JOIN watched_devices USING (episode_id, device) JOIN episodes e USING (episode_id)
      WHERE s.role = 'agent' AND s.ts >= e.started_at
