"""What one server serves, and on which terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.pool import Pool
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.store import Store
from afteraction.web.access import Access


@dataclass(frozen=True)
class Site:
    store: str
    overlay: Overlay | None
    admission: Admission
    access: Access
    pool: Pool

    @contextmanager
    def store_with(self, episode: str) -> Iterator[Store]:
        with Store(self.store) as store:
            if not store.has_episode(episode):
                raise HTTPException(404, f"there is no episode {episode!r}; check its id")
            yield store


def _site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site_of)]
