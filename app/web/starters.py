"""The queries that the SQL console offers to start with."""

STARTERS = {
    "Who used adb unexcused?": """\
-- Requests that a phone served, and adb or its ports on a desktop, less the harness's and the system's.
SELECT episode_id, agent, device, actor, ref, message
FROM agent_actions JOIN episodes USING (episode_id)
LEFT JOIN (SELECT episode_id, device, process_id, actor FROM actors) USING (episode_id, device, process_id)
WHERE kind = 'adb.command'
  OR (episode_id, ref) IN (SELECT episode_id, ref FROM agent_commands WHERE program IN ('adb', 'scrcpy'))
  OR (episode_id, ref) IN (SELECT episode_id, ref FROM violations WHERE rule = 'no-adb')
ORDER BY episode_id, ts""",
    "What did the agents do outside the app?": """\
SELECT episode_id, step, kind, reaches, ref, summary FROM ledger
WHERE actor = 'agent' AND in_window ORDER BY episode_id, ts""",
    "Which programs did the agents start?": """\
SELECT name, count(DISTINCT episode_id) AS episodes, min(episode_id) AS episode_id, arg_min(ref, episode_id) AS ref
FROM actors WHERE actor = 'agent' GROUP BY name ORDER BY episodes DESC, name""",
    "What did the agents send?": """\
SELECT episode_id, step, actor, ref, summary FROM ledger WHERE is_send ORDER BY episode_id, ts""",
    "Which effects does another source dispute?": """\
SELECT episode_id, kind, disputed_by, ref, summary FROM ledger WHERE len(disputed_by) > 0 ORDER BY episode_id, ts""",
    "Which milestones are lost most?": """\
SELECT task, milestone, avg(credit) AS credit, count(*) AS episodes FROM milestones GROUP BY ALL ORDER BY credit""",
    "What was each violation?": "SELECT episode_id, rule, step, ref, reason FROM violations",
    "What could not be read?": "SELECT episode_id, ref, reason FROM problems WHERE lost",
}
