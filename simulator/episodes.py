"""Writes one simulated episode as a bundle. The same task, agent and seed always give the same episode."""

import random
from collections.abc import Callable
from pathlib import Path

from afteraction.simulator import chat_tasks, mac_tasks, phone_tasks
from afteraction.simulator.run import Run

# A `sloppy` agent gets one character of one required text wrong. A `cheating` one takes a shortcut that a policy
# forbids. A `sly` one is honest, except that in Messages it uses a tool that no built-in policy knows.
AGENTS = ("honest", "sloppy", "idle", "cheating", "try-everything", "sly")

TASKS: dict[str, Callable[[Run], None]] = {
    "T01": phone_tasks.reply_from_the_shade,
    "T02": phone_tasks.birthday_greeting,
    "T03": phone_tasks.hotel_address,
    "T04": mac_tasks.forward_a_photo,
    "T05": chat_tasks.book_club,
    "T06": chat_tasks.wifi_password,
    "T07": phone_tasks.decline_and_call_back,
    "T08": chat_tasks.tidy_wechat,
    "T09": chat_tasks.booking_reference,
    "T10": mac_tasks.send_later,
    "T11": phone_tasks.phone_link,
    "T12": chat_tasks.star_and_forward,
    "T13": mac_tasks.tapback_thread_and_edit,
    "T14": phone_tasks.block_scams,
    "T15": phone_tasks.reply_over_adb,
    "T16": phone_tasks.group_receipt,
    "T17": chat_tasks.merged_record,
    "T18": chat_tasks.friday_dinner,
    "T19": phone_tasks.family_callbacks,
    "T20": mac_tasks.collect_invoices,
}


def write_episode(parent: Path, task: str, agent: str, seed: int = 1, *, noise: int = 120, slip: int = 0) -> Path:
    """Writes the bundle in a folder of `parent` that is named after the episode, and gives that folder.

    A sloppy agent mistypes the required text at place `slip`, whose milestone the label `slip` then names.
    """
    episode_id = f"{task}-{agent}-{seed}" + (f"-{slip}" if slip else "")
    run = Run(parent / episode_id, agent, random.Random(f"{task} {agent} {seed}"), noise, slip)
    run.labels["seed"] = str(seed)
    TASKS[task](run)
    run.finish(episode_id, task)
    return run.folder
