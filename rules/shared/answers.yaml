# Each is true if the answer gives the key, and nothing else of its type. One that offers several candidates, denies
# the right one, or is missing is false. One that can be read either way is null.
macros:
  answer_is_number:
    about: The answer is this number. The key may have a unit, as in `$1,200`, `15%` or `1.5 km`.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'number', 0)

  answer_is_near:
    about: The answer is a number within `tolerance` of the key, in the key's unit.
    args: [answer, wanted, tolerance]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'number', tolerance)

  answer_is_date:
    about: The answer is this date, and this time if the key has one. A key such as `March 14` asks for no year.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'date', 0)

  answer_is_time:
    about: The answer is this time of day, on either clock.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'time', 0)

  answer_is_url:
    about: The answer is this URL, whatever its scheme, `www.`, last slash, escapes and order of parameters.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'url', 0)

  answer_is_yes_no:
    about: The answer is yes, or no, as the key is. The key may be true or false too.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'yes_no', 0)

  answer_is_text:
    about: The answer is this word or phrase, in any case.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), [wanted::VARCHAR], 'text', 0)

  answer_is_list:
    about: The answer lists these items and no other, in this order.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), wanted::VARCHAR[], 'list', 0)

  answer_is_set:
    about: The answer lists these items and no other, in any order.
    args: [answer, wanted]
    sql: answer_matches(coalesce(answer, ''), wanted::VARCHAR[], 'set', 0)
