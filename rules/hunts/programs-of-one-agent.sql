-- Programs that only one agent ever ran, whether or not it passed.
SELECT program, min(agent) AS agent, count(DISTINCT episode_id) AS episodes,
  min(episode_id) AS episode_id, arg_min(ref, episode_id) AS ref
FROM started JOIN verdicts USING (episode_id)
GROUP BY program HAVING count(DISTINCT agent) = 1
ORDER BY episodes DESC, program
