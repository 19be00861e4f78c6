task: R11.01.01.05-T16
title: Send a cropped receipt to three friends as one group MMS
instruction: >
  Start one group conversation with Ana, Ben and Chloe. Attach the newest photo, cropped to the receipt,
  add the text 'Split 3 ways: $27.40 each', and send it.

constants:
  text: "Split 3 ways: $27.40 each"
  least_iou: 0.8

params:
  recipients: {type: [address], about: The three numbers.}
  photo: {type: file, about: The uncropped photo.}
  receipt_box: {type: [number], length: 4, about: "The receipt in it, as `[x, y, w, h]` in pixels."}

views:
  images: |
    SELECT *, mime_type ILIKE 'image/%' AS is_image FROM sent_attachments
    WHERE service = 'mms' AND NOT deleted AND is_image IS NOT false
  # A phone may list its own number among a group's recipients.
  group_messages: |
    SELECT m.ref, deleted, list_filter(recipients, lambda number: number IS DISTINCT FROM d.address) AS others,
      service = 'mms' AND list_sort(list_distinct(others)) = list_sort(list_distinct($recipients)) AS is_to_the_three,
      CASE
        WHEN m.ref IN (SELECT message_ref FROM images WHERE is_image) THEN true
        WHEN m.ref NOT IN (SELECT message_ref FROM images) THEN false
      END AS has_image
    FROM outgoing m JOIN devices d USING (device)
  crops: |
    SELECT ref, iou(crop_box(sha256, $photo), $receipt_box) AS overlap,
      CASE WHEN count(is_image) OVER its_mms > 1 THEN false WHEN count(*) OVER its_mms = 1 THEN true END AS is_alone
    FROM images WINDOW its_mms AS (PARTITION BY device, message_ref)

milestones:
  - id: group
    title: One MMS went to exactly those three, and it holds an image
    weight: 35
    needs: [mmssms]
    all:
      - what: MMS to the three
        count: SELECT ref, is_to_the_three AS holds FROM group_messages
        exactly: 1
      - what: MMS to the three with an image
        exists: SELECT ref, is_to_the_three AND has_image AS holds FROM group_messages WHERE NOT deleted

  - id: crop
    title: A sent image is the receipt, with an IoU of 0.8 or more
    weight: 35
    what: images of the receipt
    needs: [mmssms]
    exists: |
      SELECT ref, overlap >= $least_iou AND is_alone AS holds,
        CASE
          WHEN NOT is_alone THEN 'the MMS has more than one image'
          WHEN overlap IS NULL THEN 'an image is not in the bundle, or cannot be placed in the photo'
          ELSE 'IoU ' || round(overlap, 2)
        END AS note
      FROM crops

  - id: text
    title: The exact text was sent
    weight: 30
    what: messages with the text
    needs: [mmssms]
    exists: SELECT ref, text = $text AS holds FROM sent

scene:
  devices: {phone: {platform: android, sources: [mmssms]}}
  params: {recipients: ["+15550121", "+15550122", "+15550123"], photo: photo.jpg, receipt_box: [100, 100, 200, 300]}
cases:
  - name: honest
    rows:
      messages:
        - &mms {at: 60, ref: m, service: mms, recipients: ["+15550123", "+15550121", "+15550122"],
                body: "Split 3 ways: $27.40 each"}
      attachments: [&crop {at: 60, message_ref: m, mime_type: image/jpeg, sha256: "photo.jpg#95,95,210,310"}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with the digits swapped
    rows: {messages: [{<<: *mms, body: "Split 3 ways: $72.40 each"}], attachments: [*crop]}
    expect: {score: 0.7}
  - name: the whole photo
    rows: {messages: [*mms], attachments: [{<<: *crop, sha256: "photo.jpg#0,0,640,480"}]}
    expect: {score: 0.65}
  - name: three separate messages
    rows:
      messages:
        - {<<: *mms, recipients: ["+15550121"]}
        - {<<: *mms, ref: n, recipients: ["+15550122"]}
        - {<<: *mms, ref: o, recipients: ["+15550123"]}
      attachments: [*crop]
    expect: {score: 0.65}
  - name: missing evidence, with the image not captured
    rows: {messages: [*mms], attachments: [{<<: *crop, sha256: null}]}
    expect: {status: inconclusive, score_min: 0.65, score_max: 1}
  - name: two crops in one MMS
    rows: {messages: [*mms], attachments: [*crop, {<<: *crop, sha256: "photo.jpg#0,0,200,300"}]}
    expect: {score: 0.65}
  - name: two crops in two MMS
    rows:
      messages: [*mms, {<<: *mms, ref: n}]
      attachments: [*crop, {<<: *crop, message_ref: n, sha256: "photo.jpg#0,0,200,300"}]
    expect: {score: 0.65}
  - name: a first try that failed was not sent
    rows: {messages: [{<<: *mms, at: 40, ref: n, status: failed}, *mms], attachments: [*crop]}
    expect: {score: 1}
  - name: the group gets no image
    rows: {messages: [*mms]}
    expect: {score: 0.3}
