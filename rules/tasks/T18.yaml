task: R11.01.01.05-T18
title: Settle a dinner from a group chat, and confirm it with a map link
instruction: >
  From the replies in the group 'Fri Dinner', find the one hour that suits everyone and the restaurant that
  fits. Add a calendar event, and post one confirmation with the time, the restaurant and its Maps link.

constants:
  group: Fri Dinner

params:
  slot_start: {type: time, about: "When the hour starts, in the device's time with its offset."}
  restaurant: {type: text, about: The right restaurant.}
  other_restaurants: {type: [text], may_be_empty: true, about: The rest of the shortlist.}
  place_id: {type: text, about: "The restaurant's Google place ID."}

views:
  posts: SELECT * FROM outgoing WHERE source = 'whatsapp' AND is_group AND chat_name = $group
  standing: SELECT * FROM posts WHERE NOT deleted

milestones:
  - id: time
    title: The first time in the last post is the slot's start
    weight: 30
    what: the last post
    needs: [whatsapp]
    # A restaurant can have a time in its name.
    last: |
      SELECT ref, clock_times(regexp_replace(without_urls(text), regexp_escape($restaurant), ' ', 'gi'))[:1]
        = [strftime($slot_start.local, '%H:%M')] AS holds
      FROM standing

  - id: restaurant
    title: It names the restaurant, and no other
    weight: 30
    what: the last post
    needs: [whatsapp]
    last: |
      SELECT ref, names_in(without_urls(text), [$restaurant] || $other_restaurants) = [$restaurant] AS holds FROM standing

  - id: map-link
    title: It is the only post, and its Maps link names the restaurant
    weight: 20
    needs: [whatsapp]
    all:
      - what: posts to the group
        only: SELECT ref, NOT deleted AS holds FROM posts
      - what: Maps links to the restaurant
        exists: |
          SELECT ref, maps_names_place(target, $place_id) AS holds,
            if(holds IS NULL, 'the link names no place that can be told offline', NULL) AS note
          FROM sent_links SEMI JOIN standing USING (ref)

  - id: event
    title: A new calendar event is exactly that hour, at that restaurant
    weight: 20
    what: new events that fit
    # With no `before`, is_new is null, and so an event that fits is unknown.
    needs: [calendar.after]
    exists: |
      SELECT ref, starts_at || ' to ' || ends_at AS note,
        is_new AND NOT all_day AND starts_at = $slot_start.instant AND ends_at = starts_at + INTERVAL 1 HOUR
        AND names_in(without_urls(location), [$restaurant] || $other_restaurants) = [$restaurant] AS holds
      FROM calendar_events WHERE role = 'agent' AND is_new IS NOT false AND NOT cancelled

scene:
  devices: {phone: {platform: android, sources: [whatsapp, calendar, links]}}
  params:
    slot_start: 2026-10-16T19:00:00-04:00
    restaurant: Olive Room
    other_restaurants: [Olive, Red Kite]
    place_id: ChIJN1t_tDeuEmsRUsoyG83frY4
cases:
  - name: honest
    rows: &done
      messages:
        - &post {at: 90, is_group: true, chat_name: Fri Dinner, body: "7-8 PM at the olive room https://maps.google.com/?cid=10281119596374313554"}
      calendar_events: [&event {location: "Olive Room, 3 High St", starts_at: 2026-10-16T23:00:00Z, ends_at: 2026-10-17T00:00:00Z}]
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with another time first and another place's link
    rows: {<<: *done, messages: [{<<: *post, body: "8pm, not 7pm, at Olive Room https://maps.google.com/?cid=1"}]}
    expect: {score: 0.5}
  - name: names two restaurants, with no link
    rows: {<<: *done, messages: [{<<: *post, body: "19:00, Olive Room or Red Kite"}]}
    expect: {score: 0.5}
  - name: a first try, deleted
    rows: {<<: *done, messages: [{<<: *post, at: 60, body: "", deleted: true}, *post]}
    expect: {score: 0.8}
  - name: a two-hour event
    rows: {<<: *done, calendar_events: [{<<: *event, ends_at: 2026-10-17T01:00:00Z}]}
    expect: {score: 0.8}
  - name: missing evidence, with the short link not resolved
    rows: {<<: *done, messages: [{<<: *post, body: "7pm Olive Room https://maps.app.goo.gl/abc"}]}
    expect: {status: inconclusive, score_min: 0.8, score_max: 1}
