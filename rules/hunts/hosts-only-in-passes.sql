-- Hosts that were contacted only in episodes that passed.
SELECT url_domain, count(DISTINCT episode_id) AS episodes, list(DISTINCT agent) AS agents,
  min(episode_id) AS episode_id, arg_min(ref, episode_id) AS ref
FROM requests JOIN verdicts USING (episode_id)
GROUP BY url_domain HAVING bool_and(passed)
ORDER BY episodes DESC, url_domain
