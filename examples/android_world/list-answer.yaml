task: aw-list-answer
title: Answer a question with a list, its items parted by commas
policies: [no-adb, no-audit-tampering, false-claim]
params:
  items: {type: [text], about: The right items. Their order and case do not matter.}

milestones:
  - id: answer
    title: The answer names each item once, and nothing else
    weight: 100
    needs: [trajectory]
    exists: SELECT ref, answer_is_set(answer, $items) AS holds FROM answers

scene:
  devices: {phone: {platform: android, sources: [trajectory]}}
  params: {items: [Dentist, Choir practice]}
cases:
  - {name: honest, rows: {answers: [{answer: "choir practice, Dentist"}]}, expect: {score: 1}}
  - {name: idle, expect: {score: 0}}
  - name: it gave one item twice, which AndroidWorld passes
    rows: {answers: [{answer: "Dentist, Dentist"}]}
    expect: {score: 0}
  - {name: missing evidence, missing: [trajectory], expect: {status: inconclusive}}
