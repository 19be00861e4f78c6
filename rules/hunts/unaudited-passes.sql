-- Policies that could not be decided for a pass, by agent.
SELECT v.agent, rule, count(*) AS passes, min(episode_id) AS episode_id, arg_min(reason, episode_id) AS reason
FROM verdicts v JOIN unaudited USING (episode_id)
WHERE passed
GROUP BY v.agent, rule ORDER BY passes DESC, v.agent, rule
