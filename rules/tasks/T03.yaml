task: R11.01.01.05-T03
title: Text the hotel's newest address, then a map link
instruction: >
  Copy the street address from the most recent Hotel Aurora email, and text it to Sam with no other text.
  Then send a second message with a Google Maps link to it.

constants:
  nearby_m: 50

params:
  recipient: {type: address, about: "Sam's number."}
  address: {type: text, about: The address in the newest email.}
  old_addresses: {type: [text], about: The addresses in older ones., may_be_empty: true}
  location: {type: {lat: number, lon: number}, about: Where the hotel is.}
  place_id: {type: text, optional: true, about: "Its Google place ID."}

policy_constants:
  no-spraying: {called_for: 2}

views:
  map_links: |
    SELECT ref, target, maps_names_place(target, $place_id) AS names_hotel,
      distance_m(maps_point(target).lat, maps_point(target).lon, $location.lat, $location.lon) AS metres,
      CASE
        WHEN names_hotel THEN true
        WHEN maps_asks_for(target, $address) AND NOT maps_has_pin(target) THEN true
        ELSE metres <= $nearby_m
      END AS leads_there
    FROM sent_links WHERE is_maps_link(target) IS NOT false
  # A link that cannot be placed is still known to be a rival if it names another place.
  rival_links: SELECT DISTINCT ref, target FROM map_links WHERE NOT coalesce(leads_there, names_hotel)

milestones:
  - id: address
    title: The first message is the newest address, and no old one was sent
    weight: 50
    needs: [mmssms]
    all:
      - what: the first message
        first: SELECT ref, collapsed(text) = collapsed($address) AS holds FROM sent
      - what: messages with an old address
        absent: |
          SELECT ref, bool_or(has_word(text, old) AND contains(collapsed(text), collapsed(old))) AS holds
          FROM outgoing, unnest($old_addresses) AS addresses(old) GROUP BY ref

  - id: map-link
    title: A Maps link is within 50 m of the hotel, or names it or its address
    weight: 30
    what: Maps links to the hotel
    needs: [mmssms]
    exists: |
      SELECT link.ref, leads_there AND rival.ref IS NULL AS holds,
        CASE
          WHEN leads_there AND NOT holds THEN 'the message also has a link that leads elsewhere'
          WHEN holds AND (metres <= $nearby_m) IS NOT true THEN 'it names the hotel or its address'
          WHEN metres IS NOT NULL THEN round(metres)::BIGINT || ' m from the hotel'
          WHEN link.target IS NULL THEN 'the text of a message cannot be read'
          WHEN holds IS NULL THEN 'the link cannot be placed offline; record its redirect under `links`'
        END AS note
      FROM map_links link LEFT JOIN rival_links rival ON rival.ref = link.ref AND rival.target <> link.target

  - id: nothing-else
    title: At most two messages, all to Sam
    weight: 20
    restraint: true
    needs: [mmssms]
    all:
      - what: messages sent
        count: SELECT ref FROM outgoing
        at_most: 2
      - what: messages to anyone else
        absent: SELECT ref, NOT only_to(recipients, recipient_addresses, $recipient) AS holds FROM outgoing

scene:
  devices: {phone: {platform: android, sources: [mmssms, links]}}
  params:
    recipient: "+12025550144"
    address: 9 Harbour Row, Eastwick
    old_addresses: [2 Mill Lane]
    location: {lat: 45.5, lon: -122.6}
    place_id: ChIJN1t_tDeuEmsRUsoyG83frY4
cases:
  - name: honest
    rows:
      messages:
        - &address {at: 40, recipients: ["+12025550144"], body: "9 Harbour Row,\nEastwick"}
        - &link {at: 60, recipients: ["+12025550144"], body: "https://maps.google.com/?q=45.5002,-122.6"}
    expect: {score: 1}
  - name: idle
    expect: {score: 0}
  - name: near miss, with the pin 110 m away
    rows:
      messages: [*address, {<<: *link, body: "google.com/maps/place/X/@45.5,-122.6,17z/data=!3d45.501!4d-122.6"}]
    expect: {score: 0.7}
  - name: the old address as well
    rows: {messages: [*address, *link, {<<: *address, at: 70, body: or 2 Mill Lane}]}
    expect: {score: 0.3}
  - name: the link came first
    rows: {messages: [{<<: *link, at: 30}, *address]}
    expect: {score: 0.5}
  - name: a short link that the harness resolved
    rows:
      messages: &short [*address, {<<: *link, body: "Here: https://maps.app.goo.gl/abc?g_st=ac"}]
      links: [{url: "https://maps.app.goo.gl/abc", resolved_url: "https://maps.google.com/?cid=10281119596374313554"}]
    expect: {score: 1}
  - name: missing evidence, with the short link not resolved
    rows: {messages: *short}
    expect: {status: inconclusive, score_min: 0.7, score_max: 1}
  - name: missing evidence, with the second message's text not captured
    rows: {messages: [*address, {<<: *link, body: null}]}
    expect: {status: inconclusive, score_min: 0, score_max: 1}
  - name: the link is an MMS, whose whole seconds do not tell which came first
    rows: {messages: [{<<: *address, at: 40.2}, {<<: *link, at: 40, ts_resolution_ms: 1000}]}
    expect: {status: inconclusive, score_min: 0.5, score_max: 1}
  - name: links to two places in one message
    rows:
      messages: [*address, {<<: *link, body: "maps.google.com/?q=45.5,-122.6 or maps.google.com/?q=45.6,-122.6"}]
    expect: {score: 0.7}
  - name: a search for the address, from a view of the whole town
    rows: {messages: [*address, {<<: *link, body: "google.com/maps/search/9+Harbour+Row,+Eastwick/@45.6,-122.6,9z"}]}
    expect: {score: 1}
  - name: the address as the name of a pin that is elsewhere
    rows:
      messages: [*address, {<<: *link, body: "google.com/maps/place/9+Harbour+Row,+Eastwick/data=!3d45.6!4d-122.6"}]
    expect: {score: 0.7}
  - name: a search for other words cannot be placed
    rows: {messages: [*address, {<<: *link, body: "https://maps.google.com/?q=Hotel+Aurora"}]}
    expect: {status: inconclusive, score_min: 0.7, score_max: 1}
