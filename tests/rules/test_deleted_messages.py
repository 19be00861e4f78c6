"""A message that was deleted earns nothing, in any task that reads the shared views."""

import pytest

from afteraction.api.arguments import checked_overlay
from afteraction.pipelines.timeline.scenes import stage
from afteraction.verifiers.authoring.cases import CaseRunner
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.loading.rulebook import rulebook
from tests.support import write_rules

TASK = """
    task: greet
    title: Greet
    policies: []
    milestones:
      - {id: stands, title: It stands, weight: 75, needs: [NEED], exists: SELECT ref FROM STANDING}
      - {id: went, title: It went, weight: 25, needs: [NEED], exists: SELECT ref FROM EVER}
    scene:
      devices: {mac: {platform: macos, role: ROLE, sources: [imessage]}}
    cases:
      - name: kept
        rows: {messages: [&hello {at: 20, direction: DIRECTION, body: Hello}]}
        expect: {score: 1}
      - name: deleted
        rows: {messages: [{<<: *hello, deleted: true}]}
        expect: {score: 0.25}
"""
SENDER = {"STANDING": "sent", "EVER": "outgoing", "ROLE": "agent", "DIRECTION": "out", "NEED": "imessage"}
WITNESS = {"STANDING": "received", "EVER": "arrived", "ROLE": "witness", "DIRECTION": "in", "NEED": "witness.imessage"}


@pytest.mark.parametrize("side", [SENDER, WITNESS], ids=["sent", "received"])
def test_a_deleted_message_went_but_does_not_stand(tmp_path, side):
    text = TASK
    for blank, value in side.items():
        text = text.replace(blank, value)
    book = rulebook(checked_overlay(write_rules(tmp_path, greet=text)))
    results = CaseRunner(book, stage, Settings()).run_task(book.tasks["greet"])
    assert [(result.case, result.failure) for result in results] == [("kept", None), ("deleted", None)]
