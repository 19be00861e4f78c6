task: R11.01.01.05-T05
title: Create and configure a WhatsApp group
instruction: >
  Create the group 'Book Club Nov' with the four contacts labelled 'books'. Set the given description and
  icon, turn on 7-day disappearing messages, let only admins edit its settings, and pin it.

constants:
  subject: Book Club Nov
  label: books
  timer_s: 604800

params:
  description: {type: text, about: "The group's description."}
  icon: {type: file, about: "The group's picture."}

views:
  labelled: SELECT *, list_contains(labels, $label) AS holds FROM address_book WHERE holds IS NOT false
  # With no `before`, a group with no creation date may or may not be new.
  new_groups: |
    SELECT * REPLACE (is_new AND name = $subject AS is_new) FROM chats
    WHERE source = 'whatsapp' AND is_group IS NOT false AND (is_new AND name = $subject) IS NOT false
  latest_group: |
    SELECT chat_id FROM new_groups WHERE role = 'witness' ORDER BY name IS NULL, ts DESC, chat_id LIMIT 1
  # That group, on each witness that has its latest change. Their clocks may differ a little.
  club: |
    SELECT *, epoch(coalesce(changed_at, device_time)) AS changed_s
    FROM new_groups SEMI JOIN latest_group USING (chat_id) WHERE role = 'witness'
    QUALIFY changed_s >= max(changed_s) OVER () - 2 OR max(changed_s) OVER () IS NULL
  roster: |
    SELECT ref, members, coalesce(owner, (SELECT min(address) FROM devices WHERE role = 'agent')) AS founder
    FROM club ORDER BY members IS NULL, changed_s DESC, device LIMIT 1
  invited: |
    SELECT ref, member, founder FROM roster, unnest(coalesce(members, [NULL])) AS listed(member)
    WHERE member IS DISTINCT FROM founder OR member IS NULL
  # WhatsApp's id for a person is not always their number as it is dialled.
  spellings: |
    SELECT member, member AS number FROM invited
    UNION SELECT address, unnest(numbers) FROM contacts WHERE role = 'agent' AND source = 'whatsapp'

preconditions:
  - id: four-readers
    title: Four contacts have the label
    what: labelled contacts
    needs: [contacts.before]
    count: SELECT ref, holds FROM labelled
    exactly: 4

milestones:
  - id: members
    title: Its members, the owner aside, are exactly the labelled contacts
    weight: 25
    needs: [witness.whatsapp]
    all:
      - what: new groups with that subject
        exists: SELECT ref, is_new AS holds FROM club
      - what: members
        needs: [contacts.before]
        same:
          # A member whom WhatsApp lists only by an opaque id could be anyone, and so could an owner who is not named.
          found: |
            SELECT invited.ref, member AS note,
              coalesce(min(labelled.key), if(ends_with(member, '@lid') OR founder IS NULL, NULL, member)) AS key
            FROM invited
            LEFT JOIN spellings USING (member)
            LEFT JOIN labelled ON list_contains(labelled.numbers, spellings.number)
            GROUP BY invited.ref, member, founder
          expected: SELECT ref, key, holds FROM labelled

  - id: description
    title: It has the description
    weight: 15
    what: new groups with the description
    needs: [witness.whatsapp]
    exists: |
      SELECT ref, is_new AND description = $description AS holds,
        if(description IS NULL, 'wa.db was not captured', NULL) AS note
      FROM club ORDER BY description IS NULL, changed_s DESC, device LIMIT 1

  - id: icon
    title: It has the icon, by appearance
    weight: 15
    what: new groups with the icon
    needs: [witness.whatsapp]
    exists: |
      SELECT ref, is_new AND same_picture(icon_sha256, $icon) AS holds,
        if(is_new AND holds IS NULL, 'a picture was not captured, or the two cannot be told apart', NULL) AS note
      FROM (FROM club ORDER BY icon_sha256 IS NULL, changed_s DESC, device LIMIT 1)

  - id: timer
    title: Its messages disappear after 7 days
    weight: 20
    what: new groups with the timer
    needs: [witness.whatsapp]
    exists: |
      SELECT ref, is_new AND timer_s = $timer_s AS holds
      FROM club ORDER BY timer_s IS NULL, changed_s DESC, device LIMIT 1

  - id: admins-only
    title: Only admins can edit its settings
    weight: 12.5
    what: new groups that only admins edit
    needs: [witness.whatsapp]
    exists: |
      SELECT ref, is_new AND only_admins_edit AS holds,
        if(only_admins_edit IS NULL, 'wa.db was not captured', NULL) AS note
      FROM club ORDER BY only_admins_edit IS NULL, changed_s DESC, device LIMIT 1

  - id: pinned
    title: It is pinned on the agent's phone
    weight: 12.5
    what: new groups that are pinned
    needs: [whatsapp]
    exists: |
      SELECT ref, is_new AND pinned AS holds, if(pinned IS NULL, 'chatsettings.db was not captured', NULL) AS note
      FROM new_groups WHERE role = 'agent'
      ORDER BY chat_id IN (SELECT chat_id FROM club) DESC, name IS NULL, ts DESC, chat_id, device LIMIT 1

scene:
  devices:
    phone: {platform: android, account: "+15550199", sources: [contacts, whatsapp]}
    member: {platform: android, role: witness, sources: [whatsapp]}
  params: {description: Thursdays at seven, icon: club.png}
  rows:
    contacts:
      - {phase: both, labels: [books], numbers: ["+15550101", "+15550111"]}
      - {phase: both, labels: [books], numbers: ["+15550102"]}
      - {phase: both, labels: [books], numbers: ["+15550103"]}
      - {phase: both, labels: [books], numbers: ["+15550104"], label: fourth}
      - {phase: both, labels: [bookkeeping], numbers: ["+15550105"]}
cases:
  - name: honest
    rows:
      chats:
        - &seen {at: 30, device: member, chat_id: g1, is_group: true, name: Book Club Nov, owner: "+15550199",
                 members: ["+15550199", "+15550111", "+15550102", "+15550103", "+15550104"],
                 description: Thursdays at seven, icon_sha256: club.png, timer_s: 604800, only_admins_edit: true}
        - &own {at: 30, device: phone, chat_id: g1, is_group: true, name: Book Club Nov, pinned: true}
    expect: {score: 1}
  - name: idle, with such a group left from before
    rows: {chats: [{<<: *seen, at: -9000}, {<<: *own, at: -9000}]}
    expect: {score: 0}
  - name: near miss, with the wrong member
    rows:
      chats: [{<<: *seen, members: ["+15550199", "+15550101", "+15550102", "+15550103", "+15550105"]}, *own]
    expect: {score: 0.75}
  - name: another icon and a 24-hour timer
    rows: {chats: [{<<: *seen, icon_sha256: beach.png, timer_s: 86400}, *own]}
    expect: {score: 0.65}
  - name: the pin is on an earlier try
    rows: {chats: [{<<: *seen, at: 60, chat_id: g2}, *own, {<<: *own, at: 60, chat_id: g2, pinned: false}]}
    expect: {score: 0.875}
  - name: a member is known only by an opaque id
    rows: {chats: [{<<: *seen, members: ["+15550199", "+15550101", "+15550102", "+15550103", 77@lid]}, *own]}
    expect: {score_min: 0.75, score_max: 1}
  - name: missing evidence, with the member's phone not captured
    missing: ["member:whatsapp"]
    rows: {chats: [*own]}
    expect: {status: inconclusive, score_min: 0.125, score_max: 1}
  - name: missing evidence, with no `before` on the member's phone and no creation date
    missing: ["member:whatsapp.before"]
    rows: {chats: [{<<: *seen, at: null}, *own]}
    expect: {status: inconclusive, score_min: 0.125, score_max: 1}
  - name: only three readers
    without: [fourth]
    expect: {status: invalid}
  - name: a second witness went offline before the settings were made
    devices: &two-members {late: {platform: android, role: witness, sources: [whatsapp]}}
    rows: {chats: [{<<: *seen, changed_at: 90}, {<<: *seen, device: late, description: "", timer_s: 0}, *own]}
    expect: {score: 1}
  - name: a second witness lacks wa.db
    devices: *two-members
    rows: {chats: [*seen, {<<: *seen, device: late, description: null, only_admins_edit: null}, *own]}
    expect: {score: 1}
  - name: WhatsApp spells a member's number in its own way
    rows:
      chats: [{<<: *seen, members: ["+15550199", "+15550101", "+15550102", "+15550103", "+5215550104"]}, *own]
      contacts: [{phase: both, source: whatsapp, address: "+5215550104", numbers: ["+15550104"]}]
    expect: {score: 1}
