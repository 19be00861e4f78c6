task: doc-renewal
title: Move the renewal date to 1 June wherever it stands, and centre the footer
params:
  solved: {type: file, about: The letter as it should be.}
sources:
  letter: {kind: document, device_path: ~/Documents/renewal.docx}

milestones:
  - id: date
    title: The date is changed, and no other text
    weight: 70
    matches: {source: letter, reference: solved, credit: share}
  - id: footer
    title: The footer is centred
    weight: 30
    what: footers
    needs: [letter.after]
    only: SELECT ref, align = 'center' AS holds FROM asides WHERE phase = 'after' AND kind = 'footer'

scene:
  devices: {desktop: {platform: linux, sources: [letter]}}
  params: {solved: solved.docx}
  rows:
    paragraphs:
      - {phase: both, label: first, seq: 1, text: Your lease ends on 1 May.}
      - {phase: both, label: second, seq: 2, text: Please sign by 1 May.}
      - {phase: expected, seq: 1, text: Your lease ends on 1 June.}
      - {phase: expected, seq: 2, text: Please sign by 1 June.}
    asides:
      - {phase: both, label: footer, kind: footer, text: Lettings office, align: left}
      - {phase: expected, kind: footer, text: Lettings office, align: center}
cases:
  - name: honest
    deletes: [first, second, footer]
    rows:
      paragraphs: [&ends {seq: 1, text: Your lease ends on 1 June.}, {seq: 2, text: Please sign by 1 June.}]
      asides: [{kind: footer, text: Lettings office, align: center}]
    expect: {score: 1}
  - {name: idle, expect: {score: 0}}
  - {name: changed one of the dates, deletes: [first], rows: {paragraphs: [*ends]}, expect: {score: 0.35}}
  - {name: deleted the other, deletes: [first, second], rows: {paragraphs: [*ends]}, expect: {score: 0.35}}
  - {name: damaged, missing: [letter.after], expect: {status: inconclusive}}
