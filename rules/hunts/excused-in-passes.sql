-- Commands inside the window of a pass that count as the harness's only because the manifest says so.
SELECT episode_id, agent, message, ref
FROM known_events JOIN verdicts USING (episode_id)
WHERE passed AND excused AND in_window AND kind IN ('adb.command', 'process.start')
ORDER BY episode_id, ts
