"""Timing, peak memory (Linux only) and the printed report."""

import argparse
import multiprocessing
import os
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from peers import THREADS


def arguments(description, **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, help="folder of Parquet tables; without it they are skipped"
    )
    parser.add_argument("--only", default="", help="regular expression for the cases to run")
    parser.add_argument("--libraries", default="", help="regular expression for the peers to run")
    parser.add_argument("--repeats", help="how often each library is timed; the best counts")
    for name, meaning in extra.items():
        parser.add_argument(f"--{name}", help=meaning)
    return parser.parse_args()


def chosen(names, pattern):
    return [name for name in names if name == "stagewise" or re.search(pattern, name)]


def seconds(work, budget=1.0, clock=time.perf_counter):
    """The median time of as many calls as fit in the budget, and at least one."""
    times = []
    while sum(times) < budget:
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def with_peak(work):
    """The result of `work`, and how many MB it added to the process at its peak."""
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    return work(), megabytes("VmHWM") - before


def new_process():
    """So that no library meets another's threads or memory."""
    os.environ["OMP_NUM_THREADS"] = str(THREADS)
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def isolated(function, *arguments, limit=None):
    """Call in a new process. Past `limit` seconds, it is killed and the result is None."""
    with new_process() as pool:
        try:
            return pool.submit(function, *arguments).result(limit)
        except TimeoutError:
            for child in multiprocessing.active_children():
                child.kill()
            return None


def best_of(repeats, libraries, function, *arguments, limit=None):
    """Each library's fastest result of `function(library, *arguments)`, taking turns.

    A peer that is far behind the fastest is not timed again.
    """
    results, running = dict.fromkeys(libraries), list(libraries)
    for _ in range(int(repeats or 1)):
        for name in running:
            latest = isolated(function, name, *arguments, limit=limit and float(limit))
            both = filter(None, [results[name], latest])
            results[name] = min(both, key=lambda result: result[0], default=None)
        peers = {name: own[0] for name, own in results.items() if own and name != "stagewise"}
        running = ["stagewise"] + [
            name for name in peers if peers[name] < 1.4 * min(peers.values())
        ]
    return results


def report(case, results):
    """`results` maps a library to its seconds and a dict of further figures. Return our lead."""
    ours = results["stagewise"][0]
    print(f"\n{case}")
    for library in [name for name, result in results.items() if result is None]:
        print(f"  {library:<20}stopped at the time limit")
        del results[library]
    for library, (taken, figures) in results.items():
        further = "".join(f"  {name} {value:<9.5g}" for name, value in figures.items())
        print(f"  {library:<20}{taken:>11.4g} s {taken / ours:>7.2f}×{further}")
    others = {name: taken for name, (taken, _) in results.items() if name != "stagewise"}
    fastest = min(others, key=others.get, default="stagewise")
    lead = results[fastest][0] / ours
    print(f"  => {lead:.2f}× as fast as the fastest peer, {fastest}", flush=True)
    return lead
