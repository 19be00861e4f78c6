"""Makes one account of what the agent sent: each send once, however many stores, devices and witnesses show it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import import_module

from afteraction.pipelines.timeline.commands import Act
from afteraction.pipelines.timeline.differences import summary_of
from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice
from afteraction.schemas.rows import Message
from afteraction.schemas.states import DeviceEvidence, LoggedCommand, LoggedEvent, RowState


def reconcile(episode: Episode, device: EpisodeDevice, states: list[RowState], acts: Sequence[Act]) -> None:
    """Lets each of a device's sources join its rows with the other stores, and with the logs."""
    kinds = [listing.kind for listing in episode.listings if listing.device is device and listing.kind.reconciler]
    if not kinds:
        return
    joined_kinds = {name for kind in kinds for name in kind.joins_events}
    events, commands = [], []
    for act in acts:
        if act.device != device.name or act.time_us is None or not (act.in_window or act.near_edge):
            continue
        commands += [LoggedCommand(act.ref, act.time_us, command, act.is_excused) for command in act.commands]
        if act.kind in joined_kinds:
            events.append(LoggedEvent(act.ref, act.listing.entry.path, act.time_us, act.ts_error_ms or 0, act.attrs))
    evidence = DeviceEvidence(states, events, commands, episode.complete_sources(device))
    for module in dict.fromkeys(kind.reconciler for kind in kinds if kind.reconciler):
        import_module(module).reconcile(evidence)


class SendAccount:
    """Gathers the new effects of each device, and then stores each once."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._by_device: dict[str, list[RowState]] = {}

    def add(self, device: EpisodeDevice, states: Sequence[RowState]) -> None:
        new = [state for state in states if state.is_new and not state.is_copy]
        if device.described.role == "agent":
            self._by_device[device.name] = [state for state in new if state.row.is_effect()]
        else:
            self._by_device[device.name] = [state for state in new if _is_arrival(state)]

    def record(self) -> None:
        episode = self._episode
        agents = [listing for listing in episode.listings if listing.device.described.role == "agent"]
        has_own_store = any(Message.table in listing.kind.tables for listing in agents)
        for role in ("agent",) if has_own_store else ("agent", "witness"):
            own = {
                name: found for name, found in self._by_device.items() if episode.devices[name].described.role == role
            }
            self._record_once_each(own)

    def _record_once_each(self, by_device: Mapping[str, Sequence[RowState]]) -> None:
        """One message shows on each device that is signed in to the account, and on each witness in its group."""
        recorded: Counter[tuple[str, str]] = Counter()
        for name, states in by_device.items():
            seen: Counter[tuple[str, str]] = Counter()
            for state in states:
                identity = (state.source, state.row.key)
                seen[identity] += 1
                if seen[identity] > recorded[identity]:
                    self._record(self._episode.devices[name], state)
            recorded |= seen

    def _record(self, device: EpisodeDevice, state: RowState) -> None:
        row = state.row
        self._episode.add(
            "sends",
            device,
            state.source,
            ref=row.ref,
            ts=state.ts,
            kind=f"{row.noun}.{row.verb()}",
            summary=summary_of(self._episode, device, state),
            sender=getattr(row, "sender", None),
            dated_by="server" if row.is_host_time else "device",
            cause=state.cause,
            ts_error_ms=state.ts_error_ms,
            ts_resolution_ms=row.ts_resolution_ms,
        )


def _is_arrival(state: RowState) -> bool:
    row = state.row
    return isinstance(row, Message) and row.direction == "in" and row.kind not in ("reaction", "system")
