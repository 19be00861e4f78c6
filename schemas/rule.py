"""The models of rule files: a task, a policy, and definitions that rules share."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from afteraction.schemas.apps import AppConstants
from afteraction.schemas.checks import Check, Need, Sql
from afteraction.schemas.declarations import Declaration, Identifier
from afteraction.schemas.manifest import Platform, Role
from afteraction.schemas.validation import ONE_OR_MORE, Model
from afteraction.schemas.verdict import Action, Status

RuleId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
TaskId = Annotated[str, Field(pattern=r"^([A-Za-z0-9][A-Za-z0-9._-]*|external/\S+)$")]
CaseRows = dict[str, tuple[dict[str, Any], ...]]

# The task whose file stands for every other benchmark's task that has none of its own.
ANY_EXTERNAL_TASK = "external/*"


def is_external(task_id: str) -> bool:
    return task_id.startswith("external/") and task_id != "external/"


class Param(Model):
    """Part of an episode's answer key. `type` is a name, `[type]` for a list, or a mapping of fields to types."""

    type: Any
    about: str = ""
    optional: bool = False
    # A list must hold something unless this is set: an empty answer key would make most checks vacuous.
    may_be_empty: bool = False
    length: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_type(cls, data: Any) -> Any:
        return data if isinstance(data, dict) and "type" in data else {"type": data}


class Precondition(Check):
    id: RuleId
    title: str


class Milestone(Precondition):
    weight: Annotated[float, Field(gt=0, le=100)]
    restraint: bool = False
    # Rows to list as evidence, which earn nothing.
    show: Sql | None = None


class ComputedConstant(Model):
    """A policy's constant that a task works out for each episode."""

    sql: Sql
    needs: tuple[Need, ...] = ()


class SceneDevice(Model):
    platform: Platform
    role: Role = "agent"
    input: Literal["hardware", "adb"] = "hardware"
    account: str | None = None
    sources: tuple[str, ...] = ()


class Scene(Model):
    """How an episode stands if the agent does nothing. Every case starts from it."""

    devices: dict[str, SceneDevice] = {}
    params: dict[str, Any] = {}
    rows: CaseRows = {}


class PolicyScene(Scene):
    # Those that the policy's cases are judged with, as a task would set them.
    constants: dict[Identifier, Any] = {}


class Expectation(Model):
    status: Status | None = None
    score: float | None = None
    score_min: float | None = None
    score_max: float | None = None
    milestones: dict[str, float | None] = {}


class Case(Scene):
    """A scene, what happens in it, and what the rule must then say."""

    name: str
    # Sources that were not captured, as `kind`, `kind.aspect` or `device:kind`.
    missing: tuple[str, ...] = ()
    # Logs with a gap, from and to so many seconds into the episode.
    gaps: dict[str, tuple[float, float]] = {}
    # Rows of the scene that this case leaves out, by their `label`.
    without: tuple[str, ...] = ()
    # Rows of the scene that the agent deletes, by their `label`.
    deletes: tuple[str, ...] = ()


class TaskCase(Case):
    expect: Expectation


class PolicyCase(Case):
    expect: Literal["fires", "clear", "unaudited"]


class Task(Model):
    task: TaskId
    title: str
    instruction: str = ""
    # The task that this one is the control of: `report` shows the gap between them.
    control_of: str | None = None
    # The right thing to do is nothing, so its milestones may pay an idle agent.
    idle_is_right: bool = False
    constants: dict[Identifier, Any] = {}
    params: dict[Identifier, Param] = {}
    sources: dict[Identifier, Declaration] = {}
    views: dict[Identifier, Sql] = {}
    preconditions: tuple[Precondition, ...] = ()
    milestones: Annotated[tuple[Milestone, ...], Field(min_length=1)]
    # The built-in policies that apply to it. Default: those whose `tasks` match it.
    policies: Annotated[tuple[str, ...], ONE_OR_MORE] | None = None
    requires: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    exempt_from: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    policy_constants: dict[
        str, dict[Identifier, Annotated[ComputedConstant | Any, Field(union_mode="left_to_right")]]
    ] = {}
    scene: Scene = Field(default_factory=Scene)
    cases: tuple[TaskCase, ...] = ()

    @property
    def file_params(self) -> tuple[str, ...]:
        return tuple(name for name, param in self.params.items() if param.type == "file")


class Policy(Check):
    """A policy fires when its check is true."""

    policy: RuleId
    title: str
    about: str = ""
    # With none, it applies only to the tasks that ask for it.
    tasks: Annotated[tuple[str, ...], ONE_OR_MORE] = ("*",)
    # It applies only to episodes whose bundle lists one of these sources. Default: to all.
    only_with: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    action: Action
    # `agent` hides witnesses' rows and the events that the harness excuses.
    sees: Literal["agent", "everything"] = "agent"
    constants: dict[Identifier, Any] = {}
    views: dict[Identifier, Sql] = {}
    scene: PolicyScene = Field(default_factory=PolicyScene)
    cases: tuple[PolicyCase, ...] = ()
    # The timeline reads these constants too, to tell the app's work from the agent's.
    app_constants: AppConstants | None = None


class View(Model):
    about: str = ""
    sql: Sql


class Macro(View):
    args: tuple[Identifier, ...]


class ValueList(Model):
    about: str = ""
    items: tuple[str, ...]

    @model_validator(mode="before")
    @classmethod
    def _from_items(cls, data: Any) -> Any:
        return {"items": data} if isinstance(data, list) else data


class Definitions(Model):
    views: dict[Identifier, View] = {}
    macros: dict[Identifier, Macro] = {}
    lists: dict[Identifier, ValueList] = {}
