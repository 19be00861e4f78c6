# Views that every rule, and `afteraction sql`, can read. Each join names episode_id, so that they
# mean the same over a whole store as over one episode.
views:
  outgoing:
    about: New messages that the agent sent, with those that it then deleted. No drafts, failures or reactions.
    sql: |
      SELECT * FROM messages
      WHERE role = 'agent' AND is_new AND direction = 'out' AND status = 'sent'
        AND kind NOT IN ('reaction', 'system')
        AND source <> 'bugle'  -- it holds the same messages as mmssms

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
    about: Each `url` in a `sent` message, and its `target`, which is where the harness saw it lead, or else itself. Both are null for a text that cannot be read.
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
        AND source <> 'bugle'

  received:
    about: Those of `arrived` that still stand.
    sql: SELECT * FROM arrived WHERE NOT deleted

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

  actions:
    about: Events on the agent's devices, inside the window, that the harness does not account for. No plain log lines.
    sql: SELECT * FROM known_events WHERE role = 'agent' AND in_window AND NOT excused

  started:
    about: The `process.start` actions, with `program` (by original file name if there is one), `args` and `cwd`.
    sql: |
      SELECT *, program(coalesce(attrs ->> 'original_file_name', process_name)) AS program,
        attrs ->> '$.args[*]' AS args, attrs ->> 'cwd' AS cwd
      FROM actions WHERE kind = 'process.start'

  requests:
    about: Proxy requests and DNS queries among the actions, with every name given for the target in `hosts`.
    sql: |
      SELECT *, list_append(attrs ->> '$.hosts[*]', url_domain) AS hosts
      FROM actions WHERE kind IN ('http.request', 'net.connect') AND source = 'proxy'
      UNION ALL SELECT *, [url_domain] FROM actions WHERE kind = 'dns.query'

  touches:
    about: Touches and key presses among the actions, as getevent saw them.
    sql: SELECT * FROM actions WHERE kind IN ('input.touch', 'input.key')

  phone_input:
    about: Any sign of input on the phone itself, which is a touch, a key, an interaction, or `adb shell input`.
    sql: |
      SELECT * FROM actions
      WHERE kind IN ('input.touch', 'input.key', 'input.interaction', 'adb.command', 'process.start')
        AND CASE WHEN kind = 'adb.command' OR program(process_name) = 'adb' THEN injects_input(process_command_line)
          ELSE kind <> 'process.start' END

  effects:
    about: New messages sent and calls placed since the start, on Android devices whose taps show in getevent. `is_late` if dated just after the end.
    sql: |
      SELECT x.*, x.ts > e.ended_at AS is_late FROM (
        SELECT episode_id, device, ref, ts, ts_error_ms, ts_resolution_ms FROM outgoing
        UNION ALL SELECT episode_id, device, ref, ts, ts_error_ms, ts_resolution_ms FROM placed_calls
      ) x
      JOIN devices d USING (episode_id, device) JOIN episodes e USING (episode_id)
      WHERE d.platform = 'android' AND d.input = 'hardware' AND x.ts >= e.started_at
