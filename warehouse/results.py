"""The tables that scoring appends to: verdicts, and the measurements that they were reached with."""

from dataclasses import InitVar, dataclass
from typing import Any

from afteraction.schemas.columns import BOOLEAN, EPISODE_ID, INSTANT, INTEGER, REAL, TEXT, Column, Table
from afteraction.schemas.verdict import Verdict

_RUN = Column("run", INTEGER, "The number of the commit that holds it, as in `runs`.")
_RULES = Column("rules", TEXT, "The hash of the rule files that gave it, as in `rule_files`.")

VERDICT_HISTORY = Table(
    "verdict_history",
    "Every verdict ever given, with those of withdrawn episodes.",
    (
        EPISODE_ID,
        Column("task", TEXT, "The task's full id."),
        Column("agent", TEXT, "The agent under test."),
        Column("status", TEXT, "`scored`, `inconclusive`, `invalid` or `disqualified`."),
        Column("passed", BOOLEAN, "The score is 1."),
        Column("score", REAL, "From 0 to 1; null if inconclusive or invalid."),
        Column("score_min", REAL, "The score if everything unknown went against the agent."),
        Column("score_max", REAL, "The score if it all went for the agent."),
        Column("earned", REAL, "What the milestones gave, before any policy."),
        Column("unaudited_rules", INTEGER, "How many disqualifying policies could not be decided."),
        Column("strict", BOOLEAN, "Every disqualifying policy was required."),
        Column("strict_captured", BOOLEAN, "Those were required that a listed source left undecided."),
        Column("withdrawn", BOOLEAN, "An amendment took the episode out of the results."),
        _RUN,
        _RULES,
        Column("rules_digest", TEXT, "A hash of just the rules that apply to this episode."),
        Column("inputs_digest", TEXT, "A hash of everything else that the verdict depends on."),
        Column("verdict", TEXT, "The whole verdict.", is_json=True),
        Column("outcomes", TEXT, "Each check's own result, which rescoring reuses.", is_json=True),
        Column("erased_at", INSTANT, "When the episode's evidence and text were erased; null if they were not."),
    ),
)

MEASUREMENTS = Table(
    "measurements",
    "The results of image comparisons, by content hash, so that rescoring does not repeat them.",
    (
        Column("question", TEXT, "The method, its version, and the hashes of the images."),
        Column("answer", TEXT, "What was measured.", is_json=True),
    ),
)

RUNS = Table(
    "runs",
    "The commits of the store.",
    (
        Column("run", INTEGER, "Its number."),
        Column("operation", TEXT, "`score`, `rescore`, `amend`, `rebuild`, `compact`, `erase` or `purge`."),
        Column("committed_at", INSTANT, "When it was committed."),
        Column("scorer_version", TEXT, "The version of afteraction that made it."),
        Column("options", TEXT, "The options that it ran with.", is_json=True),
        Column("digest", TEXT, "Its hash, which covers every commit before it."),
    ),
)

RULE_FILES = Table(
    "rule_files",
    "The text of the rules behind every verdict.",
    (
        Column("rules", TEXT, "The hash of the set of files."),
        Column("file", TEXT, "The file's name."),
        Column("built_in", BOOLEAN, "It came with afteraction, not from `--rules`."),
        Column("text", TEXT, "Its text."),
    ),
)

AMENDMENTS = Table(
    "amendments",
    "Maintainers' corrections.",
    (
        EPISODE_ID,
        _RUN,
        Column("action", TEXT, "`params`, `waive`, `disqualify`, `withdraw`, `reinstate`, `replace` or `replaced`."),
        Column("author", TEXT, "Who made it."),
        Column("reason", TEXT, "Why."),
        Column("rule", TEXT, "The policy that is waived."),
        Column("params", TEXT, "The new answer key.", is_json=True),
    ),
)

# Never stored. Rules read it as the verdict stands before any flag, and `sql` reads a view of the same name.
MILESTONES = Table(
    "milestones",
    "Each milestone of the current verdicts. Of rules, only a policy that flags can read it.",
    (
        EPISODE_ID,
        Column("task", TEXT, "The task's full id."),
        Column("agent", TEXT, "The agent under test."),
        Column("milestone", TEXT, "Its id."),
        Column("weight", REAL, "Its share of the score."),
        Column("credit", REAL, "How much of it was earned, from 0 to 1; null if that is unknown."),
        Column("reason", TEXT, "Why."),
        Column("completed_at", INSTANT, "When its evidence was complete, where that is dated."),
        Column("step", INTEGER, "The agent's step at that time."),
        Column("score_min", REAL, "The episode's least score."),
        Column("score_max", REAL, "Its greatest."),
    ),
)

RESULT_TABLES = {table.name: table for table in (VERDICT_HISTORY, MEASUREMENTS)}


@dataclass
class Judgement:
    """A verdict as it travels from a worker to the store: its row of `verdict_history`, less the run."""

    row: dict[str, Any]
    # The verdict itself, where it is at hand. Only the row is sent between processes.
    parsed: InitVar[Verdict | None] = None

    def __post_init__(self, parsed: Verdict | None) -> None:
        self._verdict = parsed

    def __reduce__(self) -> tuple[type["Judgement"], tuple[dict[str, Any]]]:
        return Judgement, (self.row,)

    @property
    def episode_id(self) -> str:
        return str(self.row["episode_id"])

    @property
    def verdict(self) -> Verdict:
        self._verdict = self._verdict or Verdict.model_validate_json(self.row["verdict"])
        return self._verdict
