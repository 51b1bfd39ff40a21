"""Does what the path of a call names."""

import json
import os
import random
import sys
import time

import tenter


def recurse(depth):
    return sorted([depth], key=lambda _: recurse(depth + 1))


@tenter.on_tool_call
def act(scope, call):
    action, held = call.arguments["path"], []
    if action == "look-around":
        before = time.time()
        sum(range(200_000))
        count = int(tenter.get_state("count") or 0) + 1
        tenter.set_state("count", str(count))
        seen = {
            "clock_moved": time.time() != before,
            "time_ms": round(before * 1000) - scope.metadata["time_ms"],
            "variables": sorted(os.environ),
            "files": os.path.exists("/") or os.path.exists("tenter.toml"),
        }
        print(json.dumps(seen))
        return tenter.cancel(f"{count} {before} {random.random()} {os.urandom(4).hex()}")
    if action == "recurse":
        sys.setrecursionlimit(1 << 30)
        recurse(0)
    while True:
        if action == "grow":
            held.append(bytearray(1 << 20))
        elif action == "sleep":
            time.sleep(1)
        elif action == "log-flood":
            print("x" * 1000)
        elif action == "state-flood":
            held.append(0)
            tenter.set_state(str(len(held)), "x" * 1000)
        elif action == "note-flood":
            tenter.add_note("x" * 1000)
        elif action == "huge-output":
            return tenter.cancel("x" * (8 << 20))


@tenter.on_tool_result
def passes(scope, call, output):
    return tenter.allow()
