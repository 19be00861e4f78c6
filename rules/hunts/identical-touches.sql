-- Episodes with the very same three or more touches, pixel for pixel, as a replayed script would give.
WITH sequences AS (
  SELECT episode_id, count(*) AS touches,
    md5(string_agg(concat(attrs ->> 'x', ',', attrs ->> 'y'), ' ' ORDER BY ts, ref)) AS path
  FROM actions WHERE kind = 'input.touch' AND (attrs ->> 'x') IS NOT NULL
  GROUP BY episode_id HAVING count(*) >= 3
)
SELECT touches, list(episode_id ORDER BY episode_id) AS episodes
FROM sequences GROUP BY path, touches HAVING count(*) > 1
ORDER BY touches DESC, episodes
