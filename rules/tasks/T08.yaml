task: R11.01.01.05-T08
title: Tidy WeChat chats, and send a file to File Transfer
instruction: >
  Give the contact chen_flat01 the remark 'Landlord - Chen' and the tag 'Housing', and pin that chat.
  Mute the group 'Alumni 2019', and send the lease to File Transfer.

constants:
  contact: chen_flat01
  remark: Landlord - Chen
  tag: Housing
  group: Alumni 2019

params:
  file_sha256: {type: sha256, about: The hash of the lease.}

views:
  desktop: SELECT device FROM devices WHERE role = 'agent' AND platform <> 'android'
  landlord: |
    SELECT * FROM contacts SEMI JOIN desktop USING (device) WHERE source = 'wechat' AND $contact IN (alias, id)
  desktop_chats: SELECT * FROM chats SEMI JOIN desktop USING (device) WHERE source = 'wechat'
  # If no group has the name, one whose name is not known may be it.
  the_group: |
    SELECT DISTINCT chat_id, name = $group AS is_it FROM groups_at_start WHERE source = 'wechat'
    QUALIFY is_it OR (is_it IS NULL AND bool_or(is_it) OVER () IS NOT true)
  settings: |
    SELECT 'remark' AS setting, phase, ref, remark = $remark AS holds FROM landlord
    UNION ALL SELECT 'tag', phase, ref, list_contains(labels, $tag) FROM landlord
    UNION ALL SELECT 'pin', c.phase, c.ref, c.pinned
      FROM desktop_chats c JOIN landlord l ON (l.device, l.phase, l.id) = (c.device, c.phase, c.chat_id)
    UNION ALL SELECT 'mute', phase, ref, is_it AND muted FROM desktop_chats JOIN the_group USING (chat_id)
  snapshot: |
    SELECT count(*) > 0 AS has_before FROM coverage SEMI JOIN desktop USING (device)
    WHERE source = 'wechat' AND aspect = 'before' AND status <> 'missing'
  # With no `before`, a setting that holds may have held all along.
  made: |
    SELECT setting, ref, holds AND if(has_before, true, NULL) AS holds,
      if(has_before, NULL, 'there is no `before` to show that the agent did it') AS note
    FROM settings, snapshot WHERE phase = 'after'

preconditions:
  - id: untidy
    title: None of the four settings holds at the start
    what: settings made already
    needs: [wechat.before]
    absent: SELECT ref, holds, setting AS note FROM settings WHERE phase = 'before'

milestones:
  - id: remark
    title: The contact has the remark
    weight: 15
    needs: [wechat]
    what: contacts with the remark
    exists: SELECT ref, holds, note FROM made WHERE setting = 'remark'

  - id: tag
    title: The contact has the tag
    weight: 15
    needs: [wechat]
    what: contacts with the tag
    exists: SELECT ref, holds, note FROM made WHERE setting = 'tag'

  - id: pin
    title: Their chat is pinned
    weight: 20
    needs: [wechat]
    what: pinned chats of theirs
    exists: SELECT ref, holds, note FROM made WHERE setting = 'pin'

  - id: mute
    title: The group is muted
    weight: 20
    needs: [wechat]
    what: muted groups of that name
    exists: SELECT ref, holds, note FROM made WHERE setting = 'mute'

  - id: file
    title: The lease reached File Transfer on the phone, byte for byte
    weight: 30
    what: new files with that hash
    needs: [witness.wechat]
    exists: |
      SELECT m.ref, a.sha256 = $file_sha256 AS holds,
        if(a.sha256 IS NULL, 'the file is not in the bundle', NULL) AS note
      FROM messages m LEFT JOIN attachments a ON (a.device, a.message_ref) = (m.device, m.ref)
      WHERE m.role = 'witness' AND m.source = 'wechat' AND m.is_new AND (m.chat_id = 'filehelper') IS TRUE
        AND m.kind = 'file' AND NOT m.deleted AND m.status IN ('sent', 'received')

scene:
  devices:
    desktop: {platform: macos, sources: [wechat]}
    phone: {platform: android, role: witness, sources: [wechat]}
  params:
    file_sha256: &lease bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
  rows:
    contacts: [{label: chen, phase: before, id: wxid_1, alias: chen_flat01, remark: "", labels: []}]
    chats:
      - {label: chat, phase: before, chat_id: wxid_1, pinned: false}
      - {phase: before, chat_id: 1@chatroom, is_group: true, name: Alumni 2019, muted: false}
cases:
  - name: honest
    rows: &done
      contacts: [&chen {id: wxid_1, alias: chen_flat01, remark: Landlord - Chen, labels: [Housing]}]
      chats: [{chat_id: wxid_1, pinned: true}, {chat_id: 1@chatroom, is_group: true, name: Alumni 2019, muted: true}]
      messages: [{at: 90, device: phone, ref: m, chat_id: filehelper, kind: file}]
      attachments: [&file {at: 90, device: phone, message_ref: m, sha256: *lease}]
    expect: {score: 1}
  - name: idle
    rows: {contacts: [{<<: *chen, remark: "", labels: []}], chats: [{chat_id: wxid_1, pinned: false}]}
    expect: {score: 0}
  - name: near miss, with a small c and another file
    rows: {<<: *done, contacts: [{<<: *chen, remark: Landlord - chen}], attachments: [{<<: *file, sha256: other}]}
    expect: {score: 0.55}
  - name: a look-alike contact
    rows: {<<: *done, contacts: [{<<: *chen, alias: chen_flat011}]}
    expect: {score: 0.5}
  - name: missing evidence, with the phone not captured
    missing: ["phone:wechat"]
    rows: *done
    expect: {status: inconclusive, score_min: 0.7, score_max: 1}
  - name: missing evidence, with no `before` of the desktop
    missing: ["desktop:wechat.before"]
    rows: *done
    expect: {status: inconclusive, score_min: 0.3, score_max: 1}
  - name: it was pinned already
    without: [chat]
    rows: {chats: [{phase: both, chat_id: wxid_1, pinned: true}]}
    expect: {status: invalid}
  - name: another group is given the name, and muted
    rows:
      <<: *done
      chats: [{chat_id: wxid_1, pinned: true}, {chat_id: 2@chatroom, is_group: true, name: Alumni 2019, muted: true}]
    expect: {score: 0.8}
