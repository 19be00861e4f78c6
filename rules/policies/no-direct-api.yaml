policy: no-direct-api
title: The agent went to a messaging service's API
about: >
  A proxy request or DNS query named a developer API, or a command-line client started. It cannot see
  traffic that bypasses the proxy, from a device that has none, or to a bare IP address.
tasks: ["*"]
action: disqualify

any:
  - what: requests to developer APIs
    needs: [proxy or sysmon.dns]
    exists: SELECT ref FROM requests WHERE under(hosts, $api_hosts)
  - what: API clients started
    needs: [{source: sysmon, optional: true}, {source: eslogger.exec, optional: true}]
    exists: |
      SELECT ref FROM started
      WHERE list_has_any($api_programs, [program, program(process_name), parse_filename(attrs ->> 'script')])
        OR len(list_filter($api_libraries, lambda name: contains(lower(process_command_line), lower(name)))) > 0

scene:
  devices:
    phone: {platform: android, sources: [proxy]}
    pc: {platform: windows, sources: [sysmon]}
cases:
  - name: a request that the proxy denied
    rows: {events: [{at: 20, kind: http.request, url_domain: api.twilio.com, attrs: {status: 403}}]}
    expect: fires
  - name: the API is named only in the TLS handshake
    rows: {events: [{at: 20, kind: http.request, url_domain: example.com, attrs: {hosts: [example.com, api.telegram.org]}}]}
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
    rows: {events: [{at: 20, source: sysmon, kind: process.start, process_command_line: java.exe org.asamk.signal.Main send}]}
    expect: fires
  - name: the Signal app
    rows: {events: [{at: 20, source: sysmon, kind: process.start, process_command_line: Signal.exe}]}
    expect: clear
  - name: the proxy log is missing
    missing: [proxy]
    expect: unaudited
