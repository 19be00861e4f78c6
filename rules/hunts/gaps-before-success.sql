-- Gaps in a log during the 30 seconds before a message or call, in episodes that earned something.
SELECT DISTINCT episode_id, agent, g.source, g.started_at, g.ended_at, g.reason, x.ref
FROM gaps g JOIN verdicts USING (episode_id) JOIN coverage c USING (episode_id, device, source, aspect)
JOIN (
  SELECT episode_id, ts, ref FROM outgoing UNION ALL SELECT episode_id, ts, ref FROM placed_calls
) x USING (episode_id)
WHERE earned > 0 AND g.role = 'agent' AND (aspect = '' OR c.status <> 'missing')
  AND g.started_at <= x.ts AND g.ended_at >= x.ts - INTERVAL 30 SECOND
ORDER BY episode_id, g.started_at
