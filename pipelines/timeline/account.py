"""Makes one account of what the stores show: each effect once, however many stores, devices and witnesses show it.

The stores' part of `ledger` and all of `sends` are made from it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module

from afteraction.pipelines.timeline.commands import Act
from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice
from afteraction.pipelines.timeline.row_effects import Claim, claims_of
from afteraction.pipelines.timeline.snapshots import Snapshot
from afteraction.schemas.rows import Message
from afteraction.schemas.states import DeviceEvidence, LoggedCommand, LoggedEvent, RowState
from afteraction.schemas.times import from_datetime


def reconcile(
    episode: Episode, device: EpisodeDevice, stores: Sequence[Snapshot], states: list[RowState], acts: Sequence[Act]
) -> None:
    """Lets each of a device's sources join its rows with the other stores, and with the logs."""
    kinds = [listing.kind for listing in episode.listings if listing.device is device and listing.kind.reconciler]
    if not kinds:
        return
    joined_kinds = {name for kind in kinds for name in kind.joins_events}
    events, commands, remote_commands = [], [], []
    for act in acts:
        if act.time_us is None or not (act.in_window or act.near_edge):
            continue
        logged = [LoggedCommand(act.ref, act.time_us, command, act.is_excused) for command in act.commands]
        if act.device == device.name:
            commands += logged
        elif act.listing.device.described.role == "agent":
            remote_commands += logged
        if act.device == device.name and act.kind in joined_kinds:
            path = act.listing.entry.path
            events.append(LoggedEvent(act.ref, path, act.time_us, act.ts_error_ms or 0, act.attrs, act.kind))
    harness = [entry for entry in episode.bundle.manifest.harness if entry.device == device.name]
    evidence = DeviceEvidence(
        states,
        events,
        commands,
        episode.complete_sources(device),
        remote_commands=remote_commands,
        harness=[(from_datetime(entry.at), entry.command) for entry in harness],
        skipped_ids={store.listing.name: store.skipped_ids for store in stores},
    )
    for module in dict.fromkeys(kind.reconciler for kind in kinds if kind.reconciler):
        import_module(module).reconcile(evidence)
    if device.described.role == "agent":
        for effect in evidence.effects:
            episode.effects.append((device, effect.sources[0], effect))
            if effect.is_send:
                episode.add("sends", device, effect.sources[0], **vars(effect), dated_by="device")


class Account:
    """Gathers what each device's rows claim, and then records each effect once."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._claims: list[Claim] = []

    def add(self, device: EpisodeDevice, states: Sequence[RowState]) -> None:
        self._claims += claims_of(self._episode, device, states)

    def record(self) -> None:
        own = [claim for claim in self._claims if claim.device.described.role == "agent"]
        witnessed = [claim for claim in self._claims if claim.device.described.role == "witness"]
        own = list(_once_each(own))
        agents = [listing for listing in self._episode.listings if listing.device.described.role == "agent"]
        if any(Message.table in listing.kind.tables for listing in agents):
            witnessed = self._confirm(own, witnessed)
        else:
            # What reached a witness is then all that shows what the agent sent.
            for claim in witnessed:
                claim.effect = replace(claim.effect, is_send=True, actor=None)
        for claim in (*own, *_once_each(witnessed)):
            self._record(claim)

    def _confirm(self, own: Sequence[Claim], witnessed: Sequence[Claim]) -> list[Claim]:
        """Sets each witness's arrivals against the messages sent. Gives those that no such message explains."""
        sent = [claim for claim in own if claim.effect.is_send and isinstance(claim.state.row, Message)]
        unexplained = []
        for witness in self._episode.devices.values():
            if witness.described.role != "witness":
                continue
            arrivals: defaultdict[object, list[Claim]] = defaultdict(list)
            for claim in reversed(witnessed):
                if claim.device is witness:
                    arrivals[_content(claim)].append(claim)
            complete = self._episode.complete_sources(witness)
            for claim in sent:
                source = claim.state.source
                if alike := arrivals.get(_content(claim)):
                    name = f"witness.{alike.pop().state.source}"
                    claim.effect = replace(claim.effect, sources=_with(claim.effect.sources, name))
                elif _is_addressed_to(claim, witness) and complete & {(source, "after"), (source, "")}:
                    disputed_by = _with(claim.effect.disputed_by, f"witness.{source}")
                    claim.effect = replace(claim.effect, disputed_by=disputed_by)
            for claims in arrivals.values():
                unexplained += claims
        return unexplained

    def _record(self, claim: Claim) -> None:
        state, effect = claim.state, claim.effect
        self._episode.effects.append((claim.device, state.source, effect))
        if effect.is_send:
            columns = vars(effect) | {
                "summary": claim.described,
                "sender": getattr(state.row, "sender", None),
                "dated_by": "server" if state.row.is_host_time else "device",
            }
            self._episode.add("sends", claim.device, state.source, **columns)


def _once_each(claims: Sequence[Claim]) -> Iterator[Claim]:
    """One message shows on each device that is signed in to the account, and on each witness in its group."""
    recorded: Counter[object] = Counter()
    seen: Counter[object] = Counter()
    for claim in claims:
        if not (claim.effect.is_send or isinstance(claim.state.row, Message)):
            yield claim
            continue
        identity = (claim.state.source, claim.state.row.key, claim.effect.kind)
        seen[claim.device.name, identity] += 1
        if seen[claim.device.name, identity] > recorded[identity]:
            recorded[identity] += 1
            yield claim


def _content(claim: Claim) -> object:
    return getattr(claim.state.row, "service", None), getattr(claim.state.row, "body", None)


def _is_addressed_to(claim: Claim, witness: EpisodeDevice) -> bool:
    message = claim.state.row
    if not isinstance(message, Message) or message.deleted:
        return False
    return witness.described.account in (message.recipient_addresses or ())


def _with(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return names if name in names else (*names, name)
