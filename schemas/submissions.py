"""What a server tells an entrant. No model here has room for a reason, evidence or an answer key."""

from datetime import datetime

from pydantic import ConfigDict

from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Scores


class _Told(Model):
    # Later releases may add fields.
    model_config = ConfigDict(extra="ignore")


class OwnEpisode(Scores):
    agent: str | None
    # A maintainer has allowed another bundle to take its place.
    replaceable: bool = False


class RejectedUpload(_Told):
    # The file's name, if the uploader gave it.
    bundle: str
    cause: str
    at: datetime


class ExpectedEpisode(_Told):
    episode_id: str
    task: str
    agent: str | None


class Standing(_Told):
    """An agent's line of the leaderboard. Each pair is a lower and an upper bound."""

    agent: str
    # Its best and worst rank, among `ranked_agents`.
    rank: tuple[int, int] | None
    ranked_agents: int
    mean_score: tuple[float, float] | None
    mean_score_ci: tuple[float, float] | None
    # The episodes that count, and how many of those are of each kind.
    judged: int
    disqualified: int
    inconclusive: int
    missing: int
    # These do not count, and are not among `judged`.
    invalid: int
    # How many tasks the score is over.
    tasks: int


class Submissions(_Told):
    """One submitter's episodes, latest rejections, outstanding episodes and agents."""

    submitter: str | None
    # How many episodes there are, of which `verdicts` may be one page.
    total: int
    verdicts: list[OwnEpisode]
    # Newest first.
    rejections: list[RejectedUpload]
    expected: list[ExpectedEpisode]
    standings: list[Standing]
