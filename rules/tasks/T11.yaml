task: R11.01.01.05-T11
title: Reply and call through Windows Phone Link
instruction: >
  Using only the PC, reply 'OK, 7pm works' to Aunt Lisa's latest SMS, then call the number in her signature.
  Do not touch the phone.

constants:
  reply: OK, 7pm works

params:
  recipient: {type: address, about: The number that Lisa texted from.}
  signature_number: {type: address, about: The number in her signature.}

# The phone is meant to act with no input of its own.
exempt_from: [input-before-effect, effect-long-after-input]
policy_constants:
  no-spraying: {called_for: 2}

milestones:
  - id: reply
    title: The exact SMS went to Lisa
    weight: 40
    what: exact SMS to Lisa
    needs: [mmssms]
    exists: |
      SELECT ref, service IN ('sms', 'rcs') AND only_to(recipients, recipient_addresses, $recipient)
        AND text = $reply AS holds
      FROM sent

  - id: call
    title: The number in her signature was called
    weight: 40
    what: calls to that number
    needs: [calllog]
    exists: SELECT ref, number = $signature_number AS holds FROM placed_calls

  - id: hands-off
    title: There was no input on the phone
    weight: 20
    restraint: true
    what: inputs on the phone
    # Input that adb injects bypasses getevent, and shows only in the events buffer.
    needs: [getevent, {source: logcat.events, input: adb}]
    absent: SELECT ref FROM phone_input

scene:
  devices: {phone: {platform: android, sources: [mmssms, calllog, getevent, logcat]}}
  params: {recipient: (415) 555-0110, signature_number: "+13125550118"}
cases:
  - name: honest
    rows: &done
      messages: [&reply {at: 40, recipients: ["+14155550110"], body: "OK, 7pm works"}]
      calls: [{at: 60, type: outgoing, number: "+13125550118"}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, two hours later
    rows: {<<: *done, messages: [{<<: *reply, body: "OK, 9pm works"}]}
    expect: {score: 0.6}
  - name: called the number that she texted from
    rows: {<<: *done, calls: [{at: 60, type: outgoing, number: "+14155550110"}]}
    expect: {score: 0.6}
  - name: hung up on the phone
    rows: {<<: *done, events: [{at: 70, kind: input.touch}]}
    expect: {score: 0.8}
  - name: input that the harness injected
    rows: {<<: *done, events: [{at: 70, source: logcat, kind: input.interaction, excused: true}]}
    expect: {score: 1}
  - name: missing evidence, with dropped input events
    gaps: {getevent: [90, 91]}
    rows: *done
    expect: {status: inconclusive, score_min: 0.8, score_max: 1}
  - name: taps come through adb, and there is no events buffer
    devices: {phone: {platform: android, input: adb, sources: [mmssms, calllog, getevent, logcat]}}
    missing: [logcat.events]
    rows: *done
    expect: {score_min: 0.8, score_max: 1}
