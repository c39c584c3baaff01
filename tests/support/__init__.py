"""What the black-box tests are built from. The fixtures are in conftest.py."""

from support.timing import ago, parse_time, seconds, wait_until

__all__ = ["ago", "parse_time", "seconds", "wait_until"]
