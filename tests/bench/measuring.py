"""Timing, and the rows of the table."""

import statistics
import time

ROUNDS = 3


def timed(work, *arguments):
    started = time.monotonic()
    work(*arguments)
    return time.monotonic() - started


def medians(*measures):
    """They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def _row(work, ours, baseline, ratio, target, is_met):
    return f"| {work} | {ours:.1f} s | {baseline:.1f} s | {ratio} | {target}: {'met' if is_met else 'NOT MET'} |"


def at_most(times, work, ours, baseline):
    return _row(work, ours, baseline, f"{ours / baseline:.2f}", f"at most {times}", ours <= times * baseline)


def faster_by(times, work, ours, baseline):
    return _row(work, ours, baseline, f"1/{baseline / ours:.0f}", f"at most 1/{times}", ours * times <= baseline)
