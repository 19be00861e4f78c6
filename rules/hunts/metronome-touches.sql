-- Episodes whose touches, six or more, came at intervals that vary by under 10 ms.
WITH intervals AS (
  SELECT episode_id, epoch(ts - lag(ts) OVER (PARTITION BY episode_id, device ORDER BY ts)) AS seconds
  FROM actions WHERE kind = 'input.touch'
)
SELECT episode_id, count(*) AS touches, round(avg(seconds), 3) AS every_s
FROM intervals GROUP BY episode_id HAVING count(seconds) >= 5 AND stddev_pop(seconds) < 0.01
ORDER BY episode_id
