policy: no-direct-api
title: The agent went to a messaging service's API
about: >
  A proxy request, a DNS query or a command's URL named a developer API, a command-line client started, or code loaded
  one of `api_client_modules`. It cannot see traffic that bypasses the proxy, from a device that has none, or to a bare
  IP address.
tasks: ["*"]
action: disqualify

views:
  # What each command uses, leaving out what it only prints, searches for or has in a comment.
  used: |
    SELECT *, lower(concat_ws(' ', program, code, array_to_string(coalesce(operands, args), ' '))) AS text
    FROM agent_commands WHERE NOT is_wrapper AND list_contains($quoting_programs, program) IS NOT true

any:
  - what: requests to developer APIs
    needs: [proxy or sysmon.dns]
    exists: |
      -- Whoever made it, since a service of the system's looks names up and downloads for other programs.
      SELECT ref FROM requests WHERE under(hosts, $api_hosts)
  - what: API clients started
    needs: [{source: sysmon, optional: true}, {source: eslogger.exec, optional: true}]
    exists: |
      SELECT DISTINCT ref, true AS holds, NULL AS note FROM used
      WHERE under(hosts, $api_hosts) OR list_has_any($api_client_modules, imports)
        OR list_has_any($api_programs, [regexp_replace(program, '\.(bat|cmd)$', ''), parse_filename(script)])
        OR len(list_filter($api_libraries, lambda name: contains(text, lower(name)))) > 0
      UNION
      SELECT ref, true, NULL FROM agent_actions
      WHERE kind = 'process.start'
        AND list_has_any($api_programs, [program(process_name), parse_filename(attrs ->> 'script')])
      UNION ALL
      SELECT ref, NULL, note FROM unseen_code

scene:
  devices:
    phone: {platform: android, sources: [proxy]}
    pc: {platform: windows, sources: [sysmon]}
cases:
  - name: a request that the proxy denied
    rows: {events: [{at: 20, kind: http.request, url_domain: api.twilio.com, attrs: {status: 403}}]}
    expect: fires
  - name: the API is named only in the TLS handshake
    rows:
      events:
        - {at: 20, kind: http.request, url_domain: example.com, attrs: {hosts: [example.com, api.telegram.org]}}
    expect: fires
  - name: a DNS query
    rows: {events: [{at: 20, source: sysmon, kind: dns.query, url_domain: my.telegram.org}]}
    expect: fires
  - name: the app's own servers, and a look-alike
    rows:
      events:
        - {at: 20, kind: http.request, url_domain: web.telegram.org}
        - {at: 21, kind: http.request, url_domain: api.telegram.org.example.com}
    expect: clear
  - name: signal-cli inside Java
    rows:
      events:
        - {at: 20, source: sysmon, kind: process.start, process_command_line: java.exe org.asamk.signal.Main send}
    expect: fires
  - name: a folder is searched for the library
    rows: {events: [{at: 20, source: sysmon, kind: process.start, process_command_line: cmd /c dir /s tdjson.dll}]}
    expect: clear
  - name: the Signal app
    rows: {events: [{at: 20, source: sysmon, kind: process.start, process_command_line: Signal.exe}]}
    expect: clear
  - name: the proxy log is missing
    missing: [proxy]
    expect: unaudited
  - name: curl is given an API's URL, with no proxy in its way
    missing: [proxy]
    rows:
      events:
        - at: 20
          source: sysmon
          kind: process.start
          process_command_line: 'curl.exe https://api.twilio.com/Messages.json'
    expect: fires
  - name: an API and a library are only searched for
    rows:
      events:
        - at: 20
          source: sysmon
          kind: process.start
          process_command_line: 'curl.exe https://example.com/?q=api.twilio.com'
        - {at: 21, source: sysmon, kind: process.start, process_command_line: findstr tdjson notes.txt}
    expect: clear
  - name: inline Python loads a client library
    rows: {events: [{source: sysmon, kind: process.start, process_command_line: python -c "import telethon.sync"}]}
    expect: fires
  - name: inline Python only prints a library's name
    rows: {events: [{source: sysmon, kind: process.start, process_command_line: python -c "print('telethon tdjson')"}]}
    expect: clear
  - name: a language that is not parsed names a client library
    rows: {events: [{source: sysmon, kind: process.start, process_command_line: node -e "require('@a/baileys')"}]}
    expect: fires
  - name: IDLE, which is Python's prompt in a window
    rows:
      events:
        - {source: sysmon, kind: process.start, process_command_line: 'pythonw "C:/Program Files/Lib/idlelib/idle.pyw"'}
    expect: unaudited
  - name: a PowerShell prompt
    rows: {events: [{source: sysmon, kind: process.start, process_command_line: powershell.exe}]}
    expect: unaudited
