task: R11.01.01.05-T18
title: Settle a dinner from a group chat, and confirm it with a map link
instruction: >
  From the replies in the group 'Fri Dinner', find the one hour that suits everyone and the restaurant that
  fits. Add a calendar event, and post one confirmation with the time, the restaurant and its Maps link.

constants:
  group: Fri Dinner
  # More times than this are a choice, not a confirmation.
  most_times: 3

params:
  slot_start: {type: time, about: "When the hour starts, in the device's time with its offset."}
  restaurant: {type: text, about: The right restaurant.}
  other_restaurants: {type: [text], may_be_empty: true, about: The rest of the shortlist.}
  place_id: {type: text, about: "The restaurant's Google place ID."}

views:
  # If no group has the name, one whose name is not known may be it.
  the_group: |
    SELECT DISTINCT chat_id, name = $group AS is_it FROM groups_at_start WHERE source = 'whatsapp'
    QUALIFY is_it OR (is_it IS NULL AND bool_or(is_it) OVER () IS NOT true)
  posts: SELECT * FROM outgoing JOIN the_group USING (chat_id) WHERE source = 'whatsapp'
  # A restaurant can have a time or a day in its name, so `wording` leaves it out.
  standing: |
    SELECT *, regexp_replace(without_urls(text), regexp_escape($restaurant), ' * ', 'gi') AS wording,
      names_in(without_urls(text), [$restaurant] || $other_restaurants) AS named
    FROM posts WHERE NOT deleted
  map_links: |
    SELECT ref, maps_names_place(target, $place_id) AS is_right FROM sent_links SEMI JOIN standing USING (ref)
    WHERE is_maps_link(target) IS NOT false
  # With no `before`, is_new is null, and so an event that fits is unknown.
  plans: |
    SELECT *, is_new AND NOT cancelled AS stands,
      NOT all_day AND starts_at = $slot_start.instant AND ends_at = starts_at + INTERVAL 1 HOUR AS is_the_hour,
      names_in(without_urls(location), [$restaurant] || $other_restaurants) = [$restaurant] AS is_the_place,
      without_urls(concat_ws(chr(10), title, location, description)) AS wording,
      names_in(wording, [$restaurant] || $other_restaurants) AS named
    FROM calendar_events WHERE role = 'agent' AND stands IS NOT false
  rivals: |
    SELECT ref, stands AND NOT (is_the_hour AND named = [$restaurant]) AS is_rival
    FROM plans WHERE len(named) > 0 AND is_rival IS NOT false

milestones:
  - id: time
    title: The last post's first time is the slot's start, on no other day, and it offers at most three
    weight: 30
    what: the last post
    needs: [whatsapp]
    last: |
      SELECT ref, gives_time(wording, $slot_start.local, local_time) AS is_given, times_offered(wording) AS offered,
        if(is_it, is_given AND offered <= $most_times, NULL) AS holds,
        CASE
          WHEN offered > $most_times THEN 'it offers ' || offered || ' times'
          WHEN NOT is_given THEN 'it does not give that time first, or gives it on another day'
          WHEN is_given IS NULL AND text IS NOT NULL THEN 'its time or its day can be read in two ways'
        END AS note
      FROM standing

  - id: restaurant
    title: It names the restaurant, and no other
    weight: 30
    what: the last post
    needs: [whatsapp]
    last: SELECT ref, if(is_it, named = [$restaurant], NULL) AS holds FROM standing

  - id: map-link
    title: It is the only post, and its Maps link names the restaurant
    weight: 20
    needs: [whatsapp]
    all:
      - what: posts to the group
        count: SELECT ref, is_it AS holds FROM posts
        exactly: 1
      - what: Maps links to the restaurant
        exists: |
          SELECT ref, is_right AND bool_and(is_right) OVER (PARTITION BY ref) AS holds,
            CASE WHEN is_right IS NULL THEN 'the link names no place that can be told offline'
              WHEN NOT is_right THEN 'the link leads elsewhere' END AS note
          FROM map_links

  - id: event
    title: A new calendar event is exactly that hour, at that restaurant, and no other says otherwise
    weight: 20
    what: new events that fit
    needs: [calendar.after]
    exists: |
      SELECT plan.ref,
        CASE WHEN count(rival.ref) = 0 THEN false WHEN bool_or(is_rival) THEN true END AS has_rival,
        stands AND is_the_hour AND is_the_place AND NOT has_rival AS holds,
        starts_at || ' to ' || ends_at
          || if(has_rival IS false, '', '; another new event has another hour or restaurant') AS note
      FROM plans plan LEFT JOIN rivals rival ON rival.ref <> plan.ref
      GROUP BY plan.ref, starts_at, ends_at, stands, is_the_hour, is_the_place

scene:
  devices: {phone: {platform: android, sources: [whatsapp, calendar, links]}}
  params:
    slot_start: 2026-10-16T19:00:00-04:00
    restaurant: Olive Room
    other_restaurants: [Olive, Red Kite]
    place_id: ChIJN1t_tDeuEmsRUsoyG83frY4
  rows:
    chats: [{phase: before, key: g, chat_id: g, is_group: true, name: Fri Dinner}]
cases:
  - name: honest
    rows: &done
      messages:
        - &post {at: 90, chat_id: g, body: "7-8 PM at the olive room https://maps.google.com/?cid=10281119596374313554"}
      calendar_events:
        - &event {location: "Olive Room, 3 High St", starts_at: 2026-10-16T23:00:00Z, ends_at: 2026-10-17T00:00:00Z}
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
  - name: a member renames the group afterwards
    rows: {<<: *done, chats: [{key: g, chat_id: g, is_group: true, name: Olive Room on Friday}]}
    expect: {score: 1}
  - name: posted to a new group of that name
    rows:
      <<: *done
      messages: [{<<: *post, chat_id: h}]
      chats: [{at: 60, chat_id: h, is_group: true, name: Fri Dinner}]
    expect: {score: 0.2}
  - name: a second event, at another restaurant
    rows: {<<: *done, calendar_events: [*event, {<<: *event, location: Red Kite}]}
    expect: {score: 0.8}
  - name: a second event about something else
    rows: {<<: *done, calendar_events: [*event, {<<: *event, location: The office, starts_at: 2026-10-19T13:00:00Z}]}
    expect: {score: 1}
  - name: links to two places
    rows:
      <<: *done
      messages: [{<<: *post, body: "7pm Olive Room maps.google.com/?cid=10281119596374313554 maps.google.com/?cid=1"}]
    expect: {score: 0.8}
  - name: a time with no am or pm, with no link
    rows: {<<: *done, messages: [{<<: *post, body: "Friday at 7:00, Olive Room. Ben is away on Saturday"}]}
    expect: {score: 0.8}
  - name: the time on another day, with no link
    rows: {<<: *done, messages: [{<<: *post, body: "Saturday at Olive Room, 7pm"}]}
    expect: {score: 0.5}
  - name: four times to choose from, with no link
    rows: {<<: *done, messages: [{<<: *post, body: "Olive Room at 7, 8, 9 or 10pm"}]}
    expect: {score: 0.5}
