task: doc-rainfall
title: Add each station's yearly rainfall in column F, and chart it as columns
params:
  solved: {type: file, about: The workbook with the sums and the chart.}
sources:
  book: {kind: document, device_path: ~/Documents/rainfall.xlsx}

milestones:
  - id: sums
    title: The sums are right
    weight: 50
    matches: {source: book, reference: solved, range: Rain!F2:F3, tolerance: 0.05, credit: share}
  - id: chart
    title: A column chart shows them by station
    weight: 30
    what: charts
    needs: [book.after]
    # Any title will do, so the start of the summary is tested.
    only: |
      SELECT ref, starts_with(summary || ';', 'column of Rain!F2:F3 by Rain!A2:A3;') AS holds
      FROM unread_parts WHERE phase = 'after' AND kind = 'chart'
  - id: readings-kept
    title: The readings are as they were
    weight: 20
    restraint: true
    matches: {source: book, by: [formulas, styles], except: "Rain!F:F"}

scene:
  devices: {desktop: {platform: linux, sources: [book]}}
  params: {solved: solved.xlsx}
  rows:
    cells:
      - {phase: both, label: reading, sheet: Rain, cell: B2, number: 210}
      - {phase: expected, sheet: Rain, cell: F2, number: 810}
      - {phase: expected, sheet: Rain, cell: F3, number: 645}
cases:
  - name: honest
    rows: &solved
      cells: &sums [{sheet: Rain, cell: F2, number: 810}, {sheet: Rain, cell: F3, number: 645}]
      unread_parts: [{kind: chart, summary: column of Rain!F2:F3 by Rain!A2:A3; title Rainfall}]
    expect: {score: 1}
  - {name: idle, expect: {score: 0}}
  - name: charted the first quarter
    rows: {cells: *sums, unread_parts: [{kind: chart, summary: column of Rain!B2:B3 by Rain!A2:A3}]}
    expect: {score: 0.7}
  - {name: wiped a reading, deletes: [reading], rows: *solved, expect: {score: 0.8}}
  - {name: damaged, missing: [book.after], expect: {status: inconclusive}}
