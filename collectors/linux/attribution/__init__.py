"""Works out who did what on a traced Linux desktop, from its strace and x11 logs."""

from afteraction.collectors.linux.attribution import agent_content, app_control, app_launches, effects, typed_code
from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.places import Places, homes_in
from afteraction.collectors.linux.attribution.runner import Periods
from afteraction.collectors.linux.attribution.trace import Trace, relevant
from afteraction.schemas.attribution import Findings, ProcessEvidence

__all__ = ["attribute", "relevant"]


def attribute(evidence: ProcessEvidence) -> Findings:
    trace = Trace.of(evidence.events)
    harness_periods = Periods(evidence.harness_periods_us)
    trace.inputs = [event for event in trace.inputs if event.time_us not in harness_periods]
    family = Family(evidence, trace)
    homes = (evidence.home,) if evidence.home else homes_in(trace, family)
    places = Places(evidence.scope, homes, trace, family)
    found = [
        *effects.file_effects(trace, family, places),
        *effects.connection_effects(trace, family, places),
        *app_control.control_effects(trace, family),
        *agent_content.loaded_code_effects(trace, family),
        *agent_content.served_page_effects(trace, family),
        *agent_content.forged_document_effects(trace, family, places),
        *app_launches.launch_effects(trace, family, places),
        *typed_code.typed_code_effects(trace, family),
    ]
    return Findings(family.actors, found, family.trusted(), homes)
