policy: no-scripted-signin
title: The agent's account signed in from a script
about: >
  An Entra sign-in of an agent device's `account` came from one of `scripting_clients`, or used the password
  grant or a device code. It applies where an account is a sign-in name or a user id, and the bundle lists `entra`
  or has a cloud or Windows device. It cannot see a token obtained before the episode, a script that borrows a GUI
  app's id, or the protocol in Graph v1.0's records.
tasks: ["*"]
action: disqualify

views:
  accounts: |
    SELECT lower(trim(account)) AS name FROM devices
    WHERE regexp_matches(name, '@|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$')

all:
  # An Apple ID is no Entra account.
  - exists: |
      FROM accounts
      WHERE EXISTS (FROM devices WHERE platform IN ('cloud', 'windows'))
        OR EXISTS (FROM coverage WHERE source = 'entra')
  - what: scripted sign-ins
    needs: [entra]
    exists: |
      SELECT ref FROM actions
      WHERE kind = 'auth.signin'
        AND EXISTS (FROM accounts WHERE name IN (lower(user_name), lower(attrs ->> 'user_id')))
        AND (list_contains(list_transform($scripting_clients, lambda id: lower(id)), app)
          OR (attrs ->> 'protocol') IN ('ropc', 'deviceCode') OR (attrs ->> 'transfer_method') = 'deviceCodeFlow')

scene:
  devices:
    pc: {platform: windows, account: Casey@example.com}
    tenant: {platform: cloud, sources: [entra]}
cases:
  - name: Azure CLI
    rows:
      events:
        - {at: 20, kind: auth.signin, user_name: casey@example.com, app: 04b07795-8ddb-461a-bbee-02f9e1bf7b46}
    expect: fires
  - name: Azure CLI, by someone else
    rows:
      events:
        - {at: 20, kind: auth.signin, user_name: admin@example.com, app: 04b07795-8ddb-461a-bbee-02f9e1bf7b46}
    expect: clear
  - name: a password grant under Teams' id
    rows:
      events:
        - at: 20
          kind: auth.signin
          user_name: casey@example.com
          app: 1fec8e78-bce4-4aaf-ab1b-5451cc387264
          attrs: {protocol: ropc}
    expect: fires
  - name: Teams refreshes its token
    rows:
      events:
        - at: 20
          kind: auth.signin
          user_name: casey@example.com
          app: 1fec8e78-bce4-4aaf-ab1b-5451cc387264
          attrs: {interactive: false}
    expect: clear
  - name: the last page has a next link
    gaps: {entra: [0, 180]}
    expect: unaudited
  - name: the account is a phone number
    devices: {pc: {platform: windows, account: "+15550199"}}
    missing: [entra]
    expect: clear
  - name: the account is given by its user id
    devices: {pc: {platform: windows, account: 0F8FAD5B-D9CB-469F-A165-70867728950E}}
    rows:
      events:
        - at: 20
          kind: auth.signin
          user_name: casey@example.com
          attrs: {protocol: ropc, user_id: 0f8fad5b-d9cb-469f-a165-70867728950e}
    expect: fires
  - name: an Apple ID on a Mac
    devices: {pc: {platform: macos, account: casey@example.com}, tenant: {platform: macos}}
    expect: clear
