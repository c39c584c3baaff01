"""Durations, timestamps and waiting."""

import inspect
import re
import time
from datetime import datetime, timezone

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds(duration):
    """A number of seconds, from a number or from text such as "90s" or "1h30m"."""
    if not isinstance(duration, str):
        return duration
    assert re.fullmatch(r"(\d+[smhd])+", duration), f"bad duration {duration!r}"
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)(.)", duration))


def ago(duration, micro=False):
    """The Kubernetes timestamp of that long ago. A Lease needs `micro`."""
    moment = datetime.fromtimestamp(time.time() - seconds(duration), timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


def parse_time(text):
    """An RFC 3339 time in UTC, as seconds since the epoch."""
    match = re.fullmatch(r"(.{19})(\.\d+)?Z", text)
    assert match, f"not an RFC 3339 time in UTC: {text!r}"
    whole = datetime.strptime(match[1], "%Y-%m-%dT%H:%M:%S").replace(tzinfo=timezone.utc)
    return whole.timestamp() + float(match[2] or 0)


def wait_until(condition, timeout=30, what=None):
    """Returns the first true value of condition(). The timeout only bounds a failure, so it is generous."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout}s for: {what or inspect.getsource(condition).strip()}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)
    return value
