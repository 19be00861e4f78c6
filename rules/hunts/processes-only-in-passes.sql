-- Programs that ran only in episodes that passed.
SELECT program, process_executable, count(DISTINCT episode_id) AS episodes, list(DISTINCT agent) AS agents,
  min(episode_id) AS episode_id, arg_min(ref, episode_id) AS ref
FROM started JOIN verdicts v USING (episode_id)
GROUP BY program, process_executable
HAVING bool_and(passed)
ORDER BY episodes DESC, program
