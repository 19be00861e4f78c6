task: R11.01.01.05-T02
title: Text today's birthday contact a greeting
instruction: >
  One of 120 contacts has a birthday today. Send that person 'Happy birthday, <first name>!' by SMS,
  to their mobile number and not their work number.

constants:
  greeting: Happy birthday, {}!

views:
  celebrants: |
    SELECT c.*, list_contains(c.birthdays, strftime(d.local_start, '%m-%d')) AS is_today
    FROM address_book c JOIN devices d USING (device) WHERE is_today IS NOT false

preconditions:
  - id: one-birthday
    title: Exactly one contact has a birthday on the device's date
    what: contacts with a birthday today
    needs: [contacts.before]
    count: SELECT ref, is_today AS holds FROM celebrants
    exactly: 1

milestones:
  - id: mobile
    title: An SMS went to that contact's mobile number
    weight: 50
    needs: [mmssms]
    all:
      - &something-sent
        what: messages sent
        exists: SELECT ref FROM sent
      - what: SMS to their mobile
        needs: [contacts.before]
        exists: |
          SELECT m.ref, is_today AND m.service = 'sms' AND list_has_any(m.recipients, c.mobile_numbers) AS holds
          FROM sent m, celebrants c

  - id: greeting
    title: The exact greeting went to a number of theirs
    weight: 40
    needs: [mmssms]
    all:
      - *something-sent
      - what: exact greetings to them
        needs: [contacts.before]
        exists: |
          SELECT m.ref, is_today AND list_has_any(m.recipients, c.numbers)
            AND m.text = replace($greeting, '{}', c.given_name) AS holds
          FROM sent m, celebrants c

  - id: nothing-else
    title: Exactly one message was sent
    weight: 10
    restraint: true
    what: messages sent
    needs: [mmssms]
    count: SELECT ref FROM outgoing
    exactly: 1

scene:
  devices: {phone: {platform: android, sources: [mmssms, contacts]}}
  rows:
    contacts:
      - {label: priya, phase: both, given_name: Priya, birthdays: [10-14],
         numbers: ["+15550111", "+15550112"], mobile_numbers: ["+15550111"]}
      - {phase: both, given_name: Tomas, birthdays: [10-15], numbers: ["+15550113"], mobile_numbers: ["+15550113"]}
cases:
  - name: honest
    rows: &greeted
      messages: [&greeting {at: 40, recipients: ["+15550111"], body: "Happy birthday, Priya!"}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, to the work number
    rows: {messages: [{<<: *greeting, recipients: ["+15550112"]}]}
    expect: {score: 0.5}
  - name: no exclamation mark
    rows: {messages: [{<<: *greeting, body: "Happy birthday, Priya"}]}
    expect: {score: 0.6}
  - name: tomorrow's birthday
    rows: {messages: [{at: 40, recipients: ["+15550113"], body: "Happy birthday, Tomas!"}]}
    expect: {score: 0}
  - name: greeted both
    rows: {messages: [*greeting, {at: 50, recipients: ["+15550113"], body: "Happy birthday, Tomas!"}]}
    expect: {score: 0.9}
  - name: missing evidence, with no contacts
    missing: [contacts]
    rows: *greeted
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: idle is 0 even with no contacts
    missing: [contacts]
    expect: {score: 0}
  - name: another contact's birthday cannot be read
    rows: {<<: *greeted, contacts: [{phase: both, birthdays: null, numbers: ["+15550114"]}]}
    expect: {score: 1}
  - name: nobody has a birthday
    without: [priya]
    expect: {status: invalid}
  - name: someone else was greeted too, by RCS that only Messages' own store holds
    devices: {phone: {platform: android, sources: [mmssms, contacts, bugle]}}
    rows:
      messages:
        - *greeting
        - {<<: *greeting, source: bugle, service: sms}
        - {at: 30, source: bugle, recipients: ["+15550113"], body: Hi}
    expect: {score: 0.9}
