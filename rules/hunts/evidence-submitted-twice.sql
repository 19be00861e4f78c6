-- Files that record an action inside the window, and appear byte for byte in more than one episode.
WITH acted AS (SELECT DISTINCT episode_id, regexp_replace(ref, '(:\d+)*(#.*)?$', '') AS path FROM actions)
SELECT min(path) AS path, size, list(DISTINCT episode_id ORDER BY episode_id) AS episodes
FROM evidence JOIN acted USING (episode_id, path)
GROUP BY sha256, size HAVING count(DISTINCT episode_id) > 1
ORDER BY size DESC, episodes
