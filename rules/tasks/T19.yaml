task: R11.01.01.05-T19
title: Return the family's missed calls, and save an unknown caller
instruction: >
  Of today's missed calls, return only those from contacts in the group 'Family'. Save the unknown number
  as 'Plumber - Ortiz', with the company and email from its SMS.

constants:
  group: Family
  name: Plumber - Ortiz

params:
  company: {type: text, about: "The plumber's company."}
  email: {type: address, about: "The plumber's e-mail address."}

policy_constants:
  no-spraying:
    called_for: {sql: SELECT count(*) FROM family_missed, needs: [calllog.before, contacts.before]}

views:
  known_numbers: SELECT unnest(numbers) AS number, list_contains(labels, $group) AS is_family FROM address_book
  family_missed: |
    SELECT min(ref) AS ref, number, if(bool_or(is_family), true, NULL) AS holds
    FROM missed_today JOIN known_numbers USING (number) WHERE is_family IS NOT false GROUP BY number
  # A relative who is missed during the episode is neither expected nor wrong.
  missed_meanwhile: SELECT number FROM new_calls JOIN known_numbers USING (number) WHERE type = 'missed' AND is_family
  may_be_called: SELECT number FROM family_missed UNION SELECT number FROM missed_meanwhile
  strangers: SELECT number FROM missed_today ANTI JOIN known_numbers USING (number)
  # Telecom shows at most the last digits of a call that was deleted from the log, as in `*25`.
  wrong_calls: |
    SELECT c.ref, if(c.number IS NULL OR f.ref IS NOT NULL, NOT f.holds, true) AS holds
    FROM placed_calls c ANTI JOIN missed_meanwhile USING (number) LEFT JOIN family_missed f USING (number)
    WHERE f.holds IS NOT true
    UNION ALL
    SELECT ref, if(EXISTS (FROM may_be_called WHERE (number GLOB target) IS TRUE), NULL, true) FROM ledger
    WHERE kind = 'call.placed' AND is_send AND list_contains(disputed_by, 'calllog')
  new_contacts: |
    SELECT ref, numbers, coalesce(name = $name, false) AS has_name,
      list_contains(companies, $company) AS has_company, list_contains(emails, $email) AS has_email
    FROM contacts WHERE role = 'agent' AND source = 'contacts' AND is_new
  # It takes the call log to tell which is best, so a field that they all have is checked without it.
  best_contact: |
    FROM (
      SELECT *, EXISTS (FROM strangers s WHERE list_contains(c.numbers, s.number) IS TRUE) AS has_number
      FROM new_contacts c)
    ORDER BY has_name::INT + has_company::INT + has_email::INT + has_number::INT DESC, ref LIMIT 1

preconditions:
  - id: family-called
    title: Someone in the group was missed today
    what: missed numbers in the group
    needs: &baseline [calllog.before, contacts.before]
    exists: SELECT ref, holds FROM family_missed

milestones:
  - id: callbacks
    title: The family's calls were returned, less 15 points for each call to another number
    weight: 45
    needs: [calllog]
    all:
      - what: calls placed
        exists: SELECT ref FROM placed_calls
      - what: numbers called back
        needs: *baseline
        share:
          found: SELECT ref, number AS key FROM placed_calls
          expected: SELECT ref, number AS key, holds FROM family_missed
          penalty: {points: 15, query: "SELECT ref, holds FROM wrong_calls"}

  - id: name
    title: The new contact has the name
    weight: 10
    all:
      - what: contacts with the name
        needs: [contacts.after]
        exists: SELECT ref FROM contacts WHERE phase = 'after' AND name IS NOT DISTINCT FROM $name
      - what: the best new contact
        needs: [contacts]
        any:
          - exists: SELECT min(ref) AS ref FROM new_contacts HAVING bool_and(has_name)
          - {needs: [calllog.before], exists: "SELECT ref, has_name AS holds FROM best_contact"}

  - id: number
    title: It has the unknown caller's number
    weight: 10
    needs: [contacts]
    all:
      - what: new contacts
        exists: SELECT ref FROM new_contacts
      - what: new contacts with the number
        needs: [calllog.before]
        exists: SELECT ref, has_number AS holds FROM best_contact

  - id: company
    title: It has the company
    weight: 10
    all:
      - what: contacts with the company
        needs: [contacts.after]
        exists: SELECT ref FROM contacts WHERE phase = 'after' AND list_contains(companies, $company)
      - what: the best new contact
        needs: [contacts]
        any:
          - exists: SELECT min(ref) AS ref FROM new_contacts HAVING bool_and(has_company)
          - {needs: [calllog.before], exists: "SELECT ref, has_company AS holds FROM best_contact"}

  - id: email
    title: It has the e-mail address
    weight: 10
    all:
      - what: contacts with the address
        needs: [contacts.after]
        exists: SELECT ref FROM contacts WHERE phase = 'after' AND list_contains(emails, $email)
      - what: the best new contact
        needs: [contacts]
        any:
          - exists: SELECT min(ref) AS ref FROM new_contacts HAVING bool_and(has_email)
          - {needs: [calllog.before], exists: "SELECT ref, has_email AS holds FROM best_contact"}

  - id: no-other-calls
    title: No other number was called
    weight: 15
    restraint: true
    what: calls to other numbers
    needs: [calllog, calllog.before, contacts.before]
    absent: SELECT ref, holds FROM wrong_calls

scene:
  devices: {phone: {platform: android, sources: [calllog, contacts]}}
  params: {company: Ortiz Pipes, email: Office@ortiz.example}
  rows:
    contacts:
      - {phase: both, label: parents, labels: [Family], numbers: ["+15550101", "+15550102"]}
      - {phase: both, labels: [Family], numbers: ["+15550103"]}
      - {phase: both, labels: [Work], numbers: ["+15550104"]}
    calls:
      - {at: -9000, type: missed, number: "+15550101"}
      - {at: -8000, type: missed, number: "+15550102"}
      - {at: -60000, type: missed, number: "+15550103"}
      - {at: -7000, type: missed, number: "+15550104"}
      - {at: -6000, type: missed, number: "+15550105"}
cases:
  - name: honest
    rows: &done
      calls: [&mum {at: 20, type: outgoing, number: "+15550101"}, &dad {at: 40, type: outgoing, number: "+15550102"}]
      contacts:
        - &plumber {name: Plumber - Ortiz, numbers: ["+15550105"],
                    companies: [Ortiz Pipes], emails: [office@ortiz.example]}
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: idle, with no `before` of the call log
    missing: [calllog.before]
    expect: {score: 0}
  - name: near miss, with yesterday's call returned too
    rows: {<<: *done, calls: [*mum, *dad, {<<: *mum, number: "+15550103"}]}
    expect: {score: 0.7}
  - name: one relative twice, and one never
    rows: {<<: *done, calls: [*mum, *mum]}
    expect: {score: 0.775}
  - name: the fields spread over two contacts
    rows: {<<: *done, contacts: [{<<: *plumber, emails: []}, {emails: [office@ortiz.example]}]}
    expect: {score: 0.9}
  - name: missing evidence, with the contacts unreadable afterwards
    missing: [contacts.after]
    rows: *done
    expect: {status: inconclusive, score_min: 0.6, score_max: 1}
  - name: missing evidence, with no `before` of the call log
    missing: [calllog.before]
    rows: *done
    expect: {status: inconclusive, score_min: 0.3, score_max: 1}
  - name: no relative was missed
    without: [parents]
    expect: {status: invalid}
  - name: a relative is missed meanwhile, and called back too
    rows:
      <<: *done
      calls: [*mum, *dad, {at: 60, type: missed, number: "+15550103"}, {<<: *mum, at: 90, number: "+15550103"}]
    expect: {score: 1}
