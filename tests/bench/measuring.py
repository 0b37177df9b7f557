"""Timing, and the rows of the table."""

import statistics
import time
from contextlib import contextmanager

from tests.lab.harness.clusters import Cluster, Controller, start_balancer
from tests.lab.harness.machines import open_lab

ROUNDS = 3


def timed(work, *arguments):
    started = time.monotonic()
    work(*arguments)
    return time.monotonic() - started


def in_turns(*measures, rounds=ROUNDS):
    """Each one's times. They take turns, so that a slow spell of the machine falls on all alike."""
    return list(zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True))


def at_most(times, work, ours, baseline):
    """By the median of the rounds' own ratios."""
    ratio = statistics.median(mine / theirs for mine, theirs in zip(ours, baseline, strict=True))
    shown, target = (f"1/{1 / ratio:.0f}", f"1/{1 / times:.0f}") if times < 0.1 else (f"{ratio:.2f}", times)
    seconds = " | ".join(f"{statistics.median(each):.1f} s" for each in (ours, baseline))
    return f"| {work} | {seconds} | {shown} | at most {target}: {'met' if ratio <= times else 'NOT MET'} |"


@contextmanager
def new_cluster(folder, **configuration):
    with open_lab() as lab:
        start_balancer(lab).favour()
        cluster = Cluster.found(lab, *lab.boot(cp1=11), **configuration)
        cluster.admin.favour()
        yield lab, cluster, Controller(lab, folder)


def workers(count):
    return {f"w{n}": 21 + n for n in range(count)}
