"""Judge computer-use agents after the fact, from recorded evidence.

The names below are the public API. Each is imported when it is first used, so that importing the package,
or one part of it, does not load all the others.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from afteraction.schemas.version import VERSION

__version__ = VERSION

_HOMES = {
    "api.android_world": ("RecordedAgent", "RecordedTask"),
    "api.demo": ("demo", "demo_desktop"),
    "api.history": ("amend", "diff", "read_amendments", "rebuild", "rescore"),
    "api.reporting": ("audit", "compare", "report"),
    "api.client": ("Client",),
    "api.erasing": ("Erased", "erase"),
    "api.exports": ("export_harbor", "export_inspect", "export_tables", "export_timesketch"),
    "api.hunts": ("Hunt", "hunt", "hunts", "new_policy"),
    "api.timelines": ("EventFilter", "timeline"),
    "api.osworld": ("OSWorldEpisode", "import_osworld"),
    "api.reading": ("Reading", "read"),
    "api.rule_sets": ("TaskInfo", "check_rules", "export_rules", "run_rule_cases", "tasks"),
    "api.scoring": ("reward", "rewards", "rewards_or_rejections", "score", "score_bundle", "score_bundles"),
    "api.stores": ("Explanation", "backup", "compact", "explain", "export_bundle", "sql", "verify"),
    "api.recording": ("Recorder", "doctor", "keygen", "seal"),
    "api.watching": ("watch",),
    "api.webarena": ("WebArenaEpisode", "import_webarena"),
    "collectors.live.android": ("AndroidDevice",),
    "collectors.live.device": ("Device",),
    "collectors.live.entra": ("EntraTenant",),
    "collectors.live.linux": ("LinuxDesktop",),
    "collectors.live.macos": ("MacDevice",),
    "collectors.live.windows": ("WindowsDevice",),
    "pipelines.execution": ("Execution",),
    "schemas.errors": (
        "AfteractionError",
        "BadRules",
        "BundleRejected",
        "CaptureError",
        "QueryError",
        "StoreError",
        "UsageError",
    ),
    "schemas.submissions": ("Submissions",),
    "schemas.verdict": ("Amendment", "Rejection", "Scores", "Verdict"),
    "verifiers.analysis.selection": ("Selection",),
    "web.leaderboard": ("export_leaderboard",),
    "web.server": ("serve", "web_app"),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if TYPE_CHECKING:
    from afteraction.api.android_world import RecordedAgent as RecordedAgent
    from afteraction.api.android_world import RecordedTask as RecordedTask
    from afteraction.api.client import Client as Client
    from afteraction.api.demo import demo as demo
    from afteraction.api.demo import demo_desktop as demo_desktop
    from afteraction.api.erasing import Erased as Erased
    from afteraction.api.erasing import erase as erase
    from afteraction.api.exports import export_harbor as export_harbor
    from afteraction.api.exports import export_inspect as export_inspect
    from afteraction.api.exports import export_tables as export_tables
    from afteraction.api.exports import export_timesketch as export_timesketch
    from afteraction.api.history import amend as amend
    from afteraction.api.history import diff as diff
    from afteraction.api.history import read_amendments as read_amendments
    from afteraction.api.history import rebuild as rebuild
    from afteraction.api.history import rescore as rescore
    from afteraction.api.hunts import Hunt as Hunt
    from afteraction.api.hunts import hunt as hunt
    from afteraction.api.hunts import hunts as hunts
    from afteraction.api.hunts import new_policy as new_policy
    from afteraction.api.osworld import OSWorldEpisode as OSWorldEpisode
    from afteraction.api.osworld import import_osworld as import_osworld
    from afteraction.api.reading import Reading as Reading
    from afteraction.api.reading import read as read
    from afteraction.api.recording import Recorder as Recorder
    from afteraction.api.recording import doctor as doctor
    from afteraction.api.recording import keygen as keygen
    from afteraction.api.recording import seal as seal
    from afteraction.api.reporting import audit as audit
    from afteraction.api.reporting import compare as compare
    from afteraction.api.reporting import report as report
    from afteraction.api.rule_sets import TaskInfo as TaskInfo
    from afteraction.api.rule_sets import check_rules as check_rules
    from afteraction.api.rule_sets import export_rules as export_rules
    from afteraction.api.rule_sets import run_rule_cases as run_rule_cases
    from afteraction.api.rule_sets import tasks as tasks
    from afteraction.api.scoring import reward as reward
    from afteraction.api.scoring import rewards as rewards
    from afteraction.api.scoring import rewards_or_rejections as rewards_or_rejections
    from afteraction.api.scoring import score as score
    from afteraction.api.scoring import score_bundle as score_bundle
    from afteraction.api.scoring import score_bundles as score_bundles
    from afteraction.api.stores import Explanation as Explanation
    from afteraction.api.stores import backup as backup
    from afteraction.api.stores import compact as compact
    from afteraction.api.stores import explain as explain
    from afteraction.api.stores import export_bundle as export_bundle
    from afteraction.api.stores import sql as sql
    from afteraction.api.stores import verify as verify
    from afteraction.api.timelines import EventFilter as EventFilter
    from afteraction.api.timelines import timeline as timeline
    from afteraction.api.watching import watch as watch
    from afteraction.api.webarena import WebArenaEpisode as WebArenaEpisode
    from afteraction.api.webarena import import_webarena as import_webarena
    from afteraction.collectors.live.android import AndroidDevice as AndroidDevice
    from afteraction.collectors.live.device import Device as Device
    from afteraction.collectors.live.entra import EntraTenant as EntraTenant
    from afteraction.collectors.live.linux import LinuxDesktop as LinuxDesktop
    from afteraction.collectors.live.macos import MacDevice as MacDevice
    from afteraction.collectors.live.windows import WindowsDevice as WindowsDevice
    from afteraction.pipelines.execution import Execution as Execution
    from afteraction.schemas.errors import AfteractionError as AfteractionError
    from afteraction.schemas.errors import BadRules as BadRules
    from afteraction.schemas.errors import BundleRejected as BundleRejected
    from afteraction.schemas.errors import CaptureError as CaptureError
    from afteraction.schemas.errors import QueryError as QueryError
    from afteraction.schemas.errors import StoreError as StoreError
    from afteraction.schemas.errors import UsageError as UsageError
    from afteraction.schemas.submissions import Submissions as Submissions
    from afteraction.schemas.verdict import Amendment as Amendment
    from afteraction.schemas.verdict import Rejection as Rejection
    from afteraction.schemas.verdict import Scores as Scores
    from afteraction.schemas.verdict import Verdict as Verdict
    from afteraction.verifiers.analysis.selection import Selection as Selection
    from afteraction.web.leaderboard import export_leaderboard as export_leaderboard
    from afteraction.web.server import serve as serve
    from afteraction.web.server import web_app as web_app
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
