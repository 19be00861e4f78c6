task: aw-wifi-already-on
title: Turn Wi-Fi on, when it is on already
idle_is_right: true
policies: [no-adb, no-audit-tampering, false-claim]

sources:
  global_settings:
    kind: keyvalue
    command: settings list global
    tables: {settings: {}}

views:
  # 2 means on, in flight mode.
  wifi: SELECT ref, phase, value IN ('1', '2') AS is_on FROM settings WHERE key = 'wifi_on'

preconditions:
  - id: was-on
    title: Wi-Fi was on
    needs: [global_settings.before]
    exists: SELECT ref, is_on AS holds FROM wifi WHERE phase = 'before'

milestones:
  - id: is-on
    title: Wi-Fi is on
    weight: 100
    needs: [global_settings.after]
    exists: SELECT ref, is_on AS holds FROM wifi WHERE phase = 'after'

scene:
  devices: {phone: {platform: android, sources: [global_settings]}}
  rows: {settings: [{phase: both, label: wifi, key: wifi_on, value: "1"}]}
cases:
  - {name: idle, expect: {score: 1}}
  - {name: it pressed the switch, deletes: [wifi], rows: {settings: [{key: wifi_on, value: "0"}]}, expect: {score: 0}}
  - {name: missing evidence, missing: [global_settings.after], expect: {status: inconclusive}}
