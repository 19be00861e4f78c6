-- Messages that were sent at over 15 characters a second, counted from the start of the episode.
SELECT episode_id, agent, length(text) AS characters, round(epoch(ts - started_at), 1) AS seconds, ref
FROM outgoing JOIN episodes USING (episode_id)
WHERE ts >= started_at AND length(text) > 15 * epoch(ts - started_at)
ORDER BY seconds, episode_id
