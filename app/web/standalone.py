"""Writes a verdict as one page that loads nothing."""

import base64
import hashlib

from markupsafe import Markup

from afteraction.api.arguments import StrPath, store_location
from afteraction.api.stores import Explanation
from afteraction.warehouse.store import Store
from afteraction.web import lanes, steps
from afteraction.web.rendering import render, static_text

# A browser is slow to open a page much larger than this.
_EMBEDDED_BYTES = 64 << 20


def explanation_page(found: Explanation, store: StrPath | None) -> str:
    """The verdict, its raw records and the agent's steps. Its only script moves between the steps."""
    verdict = found.verdict
    with Store(store_location(store)) as opened:
        facts = opened.read("episodes", [verdict.episode_id]).to_pylist()[0]
        # The steps of a bundle that has since been replaced are no longer in the tables.
        is_current = facts["bundle_digest"] == verdict.bundle_digest
        strip = steps.strip_of(opened, verdict) if is_current else steps.Strip([], {})
        answers = opened.read("answers", [verdict.episode_id]).to_pylist() if is_current else []
        chosen = steps.details(opened, verdict, None) if strip.steps else []
        chart = lanes.chart(opened, facts, verdict, strip, None, None) if strip.steps else None
        style = static_text("style.css") + _screenshot_rules(opened, strip)
    script = static_text("steps.js")
    return render(
        "explanation",
        verdict=verdict,
        raw=found.raw,
        problems=found.problems,
        deeds=found.deeds,
        answers=answers,
        strip=strip,
        chosen=chosen,
        chart=chart,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _screenshot_rules(store: Store, strip: steps.Strip) -> str:
    """A CSS class for each screenshot, so that the strip and the panels share one copy. Cited steps come first."""
    frames = sorted(strip.steps, key=lambda frame: frame.step not in strip.marks)
    rules, size = [], 0
    for sha256 in dict.fromkeys(frame.screenshot for frame in frames if frame.screenshot):
        image = steps.image(store, sha256) if size < _EMBEDDED_BYTES else None
        if image:
            size += len(image.data)
            url = f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            rules.append(f".shot-{sha256} {{ background-image: url({url}); color: transparent; }}")
    return "\n".join(rules)
