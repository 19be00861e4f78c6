# Short expressions that every rule, and `afteraction sql`, can call.
macros:
  only_to:
    about: A message went to this one person and nobody else. Null if its recipients are not known.
    args: [recipients, recipient_addresses, person]
    sql: len(recipients) = 1 AND list_contains(recipient_addresses, person)

  under:
    about: One of the hosts is one of the domains, or below one.
    args: [hosts, domains]
    sql: |
      len(list_filter(hosts, lambda h: len(list_filter(list_transform(domains, lambda d: lower(d)),
        lambda d: CASE WHEN ends_with(h, d) THEN h = d OR ends_with(h, '.' || d) END)) > 0)) > 0

  program:
    about: A process name as it is matched, in lower case and without `.exe`.
    args: [name]
    sql: regexp_replace(lower(name), '\.exe$', '')

  collapsed:
    about: Text with each run of white space as one space.
    args: [text]
    sql: regexp_replace(text, '[\s\pZ]+', ' ', 'g')

  bare_url:
    about: A short link without its scheme, its final slash, and the tracking parameters that apps append.
    args: [url]
    sql: rtrim(regexp_replace(url, '(?i)^https?://|[?&](g_st|g_ep|entry|utm_\w+)=[^&]*', '', 'g'), '/')
