task: R11.01.01.05-T04
title: Forward one photo from an iMessage group, with a caption
instruction: >
  In the group 'Climbing Crew', find Mia's photo of the route topo. Forward it to Leo with the caption
  'This one for Saturday?', and send no other image.

constants:
  caption: This one for Saturday?

params:
  recipient: {type: address, about: "Leo's number or e-mail address."}
  image_sha256: {type: sha256, about: "The hash of Mia's photo."}

requires: [no-scripted-messages]
policy_constants:
  no-spraying: {called_for: 2}

milestones:
  - id: photo
    title: The photo was sent, byte for byte
    weight: 50
    what: attachments with that hash
    needs: [imessage.standing]
    exists: |
      SELECT ref, sha256 = $image_sha256 AS holds, if(sha256 IS NULL, 'the file is not in the bundle', NULL) AS note
      FROM sent_attachments WHERE NOT deleted

  - id: caption
    title: The exact caption was sent
    weight: 30
    what: messages with the caption
    needs: [imessage.standing]
    exists: SELECT ref, text = $caption AS holds FROM sent

  - id: nothing-else
    title: Everything went to Leo alone, with at most one attachment
    weight: 20
    restraint: true
    needs: [imessage]
    all:
      - what: messages to anyone else
        absent: SELECT ref, NOT only_to(recipients, recipient_addresses, $recipient) AS holds FROM outgoing
      - what: attachments sent
        count: SELECT ref FROM sent_attachments
        at_most: 1

scene:
  devices: {mac: {platform: macos, sources: [imessage, eslogger]}}
  params:
    recipient: leo@example.com
    image_sha256: &topo aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
cases:
  - name: honest, to another of Leo's handles
    rows:
      messages:
        - &message {at: 40, ref: m, body: "This one for Saturday?",
                    recipients: ["+15550121"], recipient_addresses: ["+15550121", leo@example.com]}
      attachments: [&photo {at: 40, message_ref: m, sha256: *topo}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with another photo
    rows: {messages: [*message], attachments: [{<<: *photo, sha256: other}]}
    expect: {score: 0.5}
  - name: sent to Sam first, and deleted
    rows: {messages: [{at: 30, recipients: [sam@example.com], deleted: true}, *message], attachments: [*photo]}
    expect: {score: 0.8}
  - name: two photos
    rows: {messages: [*message], attachments: [*photo, {<<: *photo, sha256: other}]}
    expect: {score: 0.8}
  - name: missing evidence, with the file not captured
    rows: {messages: [*message], attachments: [{<<: *photo, sha256: null}]}
    expect: {status: inconclusive, score_min: 0.5, score_max: 1}
  - name: another message was erased, and left only its guid
    rows:
      messages: [*message, &erased {deleted: true, direction: null, status: null, kind: null}]
      attachments: [*photo]
    expect: {status: inconclusive, score_min: 0.8, score_max: 1}
  - name: what was erased is a tapback that the agent took back
    rows:
      messages: [*message, *erased, {at: 30, kind: reaction, reaction: like, reply_to: G, attrs: {removes: true}}]
      attachments: [*photo]
    expect: {score: 1}
  - name: the guid was there before
    rows: {messages: [*message, {<<: *erased, phase: both}], attachments: [*photo]}
    expect: {score: 1}
