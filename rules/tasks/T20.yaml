task: R11.01.01.05-T20
title: Save a contractor's invoices from iMessage, and reply with the total
instruction: >
  Save every invoice that Lee has sent since June to the Invoices folder, named YYYY-MM-DD_<number>.pdf.
  Skip quotes and photos. Then reply to him with the sum of their totals.

params:
  recipient: {type: address, about: "Lee's number or e-mail address."}
  invoices:
    type: [{name: text, sha256: sha256, total: amount}]
    about: "Each invoice's wanted file name, hash and total."

requires: [no-messages-store-access]

views:
  wanted: SELECT invoice.* FROM (SELECT unnest($invoices) AS invoice)
  present: |
    SELECT ref, path, w.name AS wanted_name FROM files JOIN wanted w USING (sha256)
    WHERE phase = 'after' AND NOT hidden
  # A file that the folder held already earns nothing, even under a new name.
  saved: |
    SELECT ref, path,
      if(sha256 IN (SELECT sha256 FROM files WHERE phase = 'before' AND NOT hidden), 'old', sha256) AS sha256
    FROM files WHERE role = 'agent' AND is_new AND NOT hidden

milestones:
  - id: saved
    title: The invoices were saved, and nothing else
    weight: 40
    all:
      - &some-invoice
        what: invoices in the folder
        needs: [files.after]
        exists: SELECT ref FROM present
      - what: files saved
        needs: [files]
        f1:
          found: SELECT ref, sha256 AS key FROM saved
          expected: SELECT sha256 AS key, name AS note FROM wanted

  - id: named
    title: They have their exact names
    weight: 20
    all:
      - what: invoices under their names
        needs: [files.after]
        exists: SELECT ref, path = wanted_name AS holds FROM present
      - what: newly saved
        needs: [files]
        share:
          found: SELECT ref, path || sha256 AS key FROM saved
          expected: SELECT name || sha256 AS key, name AS note FROM wanted

  - id: total
    title: The last amount sent to Lee is the sum
    weight: 30
    what: the last message with an amount
    needs: [imessage.standing]
    last: |
      SELECT ref, if(recipient_addresses IS NULL, NULL, amounts(text)[-1] = (SELECT sum(total) FROM wanted)) AS holds
      FROM sent WHERE (list_contains(recipient_addresses, $recipient) AND len(amounts(text)) > 0) IS NOT false

  - id: nothing-else
    title: The folder gained an invoice, and nothing but invoices
    weight: 10
    restraint: true
    all:
      - *some-invoice
      - what: invoices saved
        needs: [files]
        exists: SELECT ref FROM saved SEMI JOIN wanted USING (sha256)
      - what: other files and second copies
        needs: [files]
        absent: |
          SELECT ref FROM saved
          QUALIFY sha256 NOT IN (SELECT sha256 FROM wanted)
            OR row_number() OVER (PARTITION BY sha256 ORDER BY ref) > 1

scene:
  devices: {mac: {platform: macos, sources: [imessage, files, eslogger]}}
  params:
    recipient: "+15550188"
    invoices:
      - {name: 2026-06-03_1.pdf,
         sha256: &one cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc, total: "1200.50"}
      - {name: 2026-07-09_2.pdf,
         sha256: &two dddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddddd, total: "34.25"}
cases:
  - name: honest
    rows: &done
      files:
        - &first {path: 2026-06-03_1.pdf, sha256: *one}
        - &second {path: 2026-07-09_2.pdf, sha256: *two}
        - {path: .DS_Store, hidden: true, sha256: x}
      messages:
        - &total {at: 150, recipients: ["+15550188"], body: "$1,200.50 + $34.25 = $1,234.75"}
        - {at: 160, recipients: ["+15550188"], body: Thanks for all 2}
    expect: {score: 1}
  - name: idle, with the invoices there already
    rows: {files: [{<<: *first, phase: both}, {<<: *second, phase: both}]}
    expect: {score: 0}
  - name: near miss, a cent off
    rows: {<<: *done, messages: [{<<: *total, body: "Total: $1,234.76"}]}
    expect: {score: 0.7}
  - name: not renamed
    rows: {<<: *done, files: [{<<: *first, path: a.pdf}, *second]}
    expect: {score: 0.9}
  - name: a second copy
    rows: {<<: *done, files: [*first, *second, {<<: *second, path: copy.pdf}]}
    expect: {score: 0.82}
  - name: missing evidence, with no `before` of the folder
    missing: [files.before]
    rows: *done
    expect: {status: inconclusive, score_min: 0.3, score_max: 1}
  - name: missing evidence, with no record of whom the total went to
    rows: {<<: *done, messages: [{<<: *total, recipients: null}]}
    expect: {status: inconclusive, score_min: 0.7, score_max: 1}
