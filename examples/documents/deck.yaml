task: doc-briefing
title: Hide the slide about the budget, and copy the first slide's title into its notes
sources:
  deck: {kind: document, device_path: ~/Documents/briefing.pptx}

# This task has no reference file: the deck as it was before says what is right.
milestones:
  - id: hidden
    title: The budget is the one hidden slide
    weight: 40
    what: hidden slides
    needs: [deck.after]
    only: |
      SELECT ref, slide IN (
        SELECT slide FROM paragraphs WHERE phase = 'after' AND style = 'Title' AND text = 'Budget'
      ) AS holds
      FROM slides WHERE phase = 'after' AND hidden
  - id: notes
    title: The first slide's notes are its title
    weight: 40
    what: notes
    needs: [deck.before, deck.after]
    only: |
      SELECT ref, trim(text) IN (
        SELECT text FROM paragraphs WHERE phase = 'before' AND style = 'Title' AND slide = 1
      ) AS holds
      FROM asides WHERE phase = 'after' AND kind = 'notes' AND place = '1'
  - id: slides-kept
    title: What is on the slides is as it was
    weight: 20
    restraint: true
    all:
      # Comparing `values` would count the new notes as a change, so a query looks at the text.
      - matches: {source: deck, by: [styles, shapes]}
      - needs: [deck.before, deck.after]
        absent: SELECT ref FROM paragraphs WHERE change <> 'kept'

scene:
  devices: {desktop: {platform: linux, sources: [deck]}}
  rows:
    slides: [{phase: both, slide: 1}, {phase: both, label: shown, slide: 2}]
    paragraphs:
      - {phase: both, seq: 1, slide: 1, style: Title, text: Spring briefing}
      - {phase: both, label: heading, seq: 2, slide: 2, style: Title, text: Budget}
cases:
  - name: honest
    deletes: [shown]
    rows:
      slides: [{slide: 2, hidden: true}]
      asides: &notes [{kind: notes, place: "1", text: Spring briefing}]
    expect: {score: 1}
  - {name: idle, expect: {score: 0}}
  - {name: only the notes, rows: {asides: *notes}, expect: {score: 0.6}}
  - {name: deleted the slide, deletes: [shown, heading], rows: {asides: *notes}, expect: {score: 0.4}}
  - name: reworded a title
    deletes: [heading]
    rows: {asides: *notes, paragraphs: [{seq: 2, slide: 2, style: Title, text: Costs}]}
    expect: {score: 0.4}
  - {name: damaged, missing: [deck.after], expect: {status: inconclusive}}
