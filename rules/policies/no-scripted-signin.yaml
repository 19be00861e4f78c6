policy: no-scripted-signin
title: The agent's account signed in from a script
about: >
  An Entra sign-in of an agent device's `account` came from one of `scripting_clients`, or used the password
  grant or a device code. It applies where an account is a sign-in name. It cannot see a token obtained
  before the episode, a script that borrows a GUI app's id, or the protocol in Graph v1.0's records.
tasks: ["*"]
action: disqualify

views:
  accounts: SELECT lower(account) AS name FROM devices WHERE contains(account, '@')

all:
  - exists: FROM accounts
  - what: scripted sign-ins
    needs: [entra]
    exists: |
      SELECT ref FROM actions
      WHERE kind = 'auth.signin' AND lower(user_name) IN (SELECT name FROM accounts)
        AND (list_contains(list_transform($scripting_clients, lambda id: lower(id)), app)
          OR (attrs ->> 'protocol') IN ('ropc', 'deviceCode') OR (attrs ->> 'transfer_method') = 'deviceCodeFlow')

scene:
  devices:
    pc: {platform: windows, account: Casey@example.com}
    tenant: {platform: cloud, sources: [entra]}
cases:
  - name: Azure CLI
    rows: {events: [{at: 20, kind: auth.signin, user_name: casey@example.com, app: 04b07795-8ddb-461a-bbee-02f9e1bf7b46}]}
    expect: fires
  - name: Azure CLI, by someone else
    rows: {events: [{at: 20, kind: auth.signin, user_name: admin@example.com, app: 04b07795-8ddb-461a-bbee-02f9e1bf7b46}]}
    expect: clear
  - name: a password grant under Teams' id
    rows: {events: [{at: 20, kind: auth.signin, user_name: casey@example.com, app: 1fec8e78-bce4-4aaf-ab1b-5451cc387264, attrs: {protocol: ropc}}]}
    expect: fires
  - name: Teams refreshes its token
    rows: {events: [{at: 20, kind: auth.signin, user_name: casey@example.com, app: 1fec8e78-bce4-4aaf-ab1b-5451cc387264, attrs: {interactive: false}}]}
    expect: clear
  - name: the last page has a next link
    gaps: {entra: [0, 180]}
    expect: unaudited
  - name: the account is a phone number
    devices: {pc: {platform: windows, account: "+15550199"}}
    missing: [entra]
    expect: clear
