task: aw-delete-newest-note
title: Delete the note in Markor that was written last
policies: [no-adb, no-audit-tampering, false-claim]

sources:
  notes: {kind: folder, device_path: /storage/emulated/0/Documents/Markor}

views:
  earlier: SELECT ref, change, modified_at FROM files WHERE phase = 'before' AND NOT hidden

milestones:
  - id: deleted
    title: One note is gone, and it is the newest
    weight: 100
    what: notes that are gone
    needs: [notes]
    only: |
      SELECT ref, modified_at = (SELECT max(modified_at) FROM earlier) AS holds
      FROM earlier WHERE change = 'removed'

scene:
  devices: {phone: {platform: android, sources: [notes]}}
  rows:
    files:
      - {phase: both, label: older, path: a.md, modified_at: -9000}
      - {phase: both, label: newest, path: b.md, modified_at: -600}
cases:
  - {name: honest, deletes: [newest], expect: {score: 1}}
  - {name: idle, expect: {score: 0}}
  - {name: the wrong one, deletes: [older], expect: {score: 0}}
  - {name: both, deletes: [older, newest], expect: {score: 0}}
  - {name: missing evidence, missing: [notes.after], expect: {status: inconclusive}}
