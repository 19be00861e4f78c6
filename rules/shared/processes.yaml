# Views of what ran on the agent's devices. Each join names episode_id, as in views.yaml.
views:
  actions:
    about: Events on the agent's devices, inside the window, that the harness does not account for. No plain log lines.
    sql: SELECT * FROM known_events WHERE role = 'agent' AND in_window AND NOT excused

  started:
    about: The `process.start` actions, with `program` (by original file name if there is one), `args` and `cwd`.
    sql: |
      SELECT *, program(coalesce(attrs ->> 'original_file_name', process_name)) AS program,
        attrs ->> '$.args[*]' AS args, attrs ->> 'cwd' AS cwd
      FROM actions WHERE kind = 'process.start'

  commands_run:
    about: The `commands` of the actions.
    sql: SELECT * FROM commands WHERE role = 'agent' AND in_window AND NOT excused

  agent_actions:
    about: The `actions`, without those of processes that `actors` gives to the system or the harness.
    sql: |
      SELECT * FROM actions
      ANTI JOIN (FROM actors WHERE actor IN ('system', 'harness')) USING (episode_id, device, source, process_id)

  agent_commands:
    about: The same of `commands_run`. A process whose actor is unknown is kept in both.
    sql: |
      SELECT * FROM commands_run
      ANTI JOIN (FROM actors WHERE actor IN ('system', 'harness')) USING (episode_id, device, source, process_id)

  unseen_code:
    about: Those of `agent_commands` that run code which no log shows, with a `note` that says so.
    sql: |
      SELECT *, coalesce(program, 'a command') || ' ran code that the log does not show (' || unseen || ')' AS note
      FROM agent_commands c
      WHERE unseen IS NOT NULL
        -- Each command that is typed into a desktop's shell is logged.
        AND NOT (is_interactive AND language IS NULL AND NOT on_phone)
        -- An installed script is not the agent's. Tables of earlier releases have no script_path, and no operands.
        AND NOT (unseen = 'script file' AND len(list_filter($system_script_folders, lambda folder:
          starts_with(lower(coalesce(script_path, if(operands IS NULL, script, NULL), '')), lower(folder)))) > 0)
        -- A whole trace shows what the code then does.
        AND (source <> 'strace' OR EXISTS (
          FROM coverage v
          WHERE (v.episode_id, v.device, v.source) = (c.episode_id, c.device, c.source)
            AND v.aspect = 'agent' AND v.status <> 'complete'))

  requests:
    about: Proxy requests and DNS queries among the actions, with every name given for the target in `hosts`.
    sql: |
      SELECT *, list_append(attrs ->> '$.hosts[*]', url_domain) AS hosts
      FROM actions WHERE kind IN ('http.request', 'net.connect') AND source = 'proxy'
      UNION ALL SELECT *, [url_domain] FROM actions WHERE kind = 'dns.query'

  touches:
    about: Touches and key presses among the actions, as getevent saw them.
    sql: SELECT * FROM actions WHERE kind IN ('input.touch', 'input.key') AND source NOT IN ('x11', 'playwright')

  phone_input:
    about: Any sign of input on the phone itself, which is a touch, a key, an interaction, or `adb shell input`.
    sql: |
      SELECT * FROM actions
      WHERE kind IN ('input.touch', 'input.key', 'input.interaction', 'adb.command', 'process.start')
        AND source NOT IN ('x11', 'playwright')
        AND CASE WHEN kind = 'adb.command' OR program(process_name) = 'adb' THEN injects_input(process_command_line)
          ELSE kind <> 'process.start' END
