"""reapd's durations against Go's, as the API server reads them."""

import json
import random

import pytest

from support.api import ApiError
from support.policies import DEFINITIONS
from support.probe import probe
from support.timing import wait_until

NUMBERS = ["0", "1", "007", "90", "1.5", ".25", "3.", "0.000001", "0.3333333333333333333333", "2562047", "2562048"]
UNITS = ["ns", "us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "ms", "s", "m", "h"]
DAMAGE = [
    "",
    "",
    ".",
    " ",
    "+",
    "-",
    "e3",
    ",",
    "H",
    "hr",
    "y",
    "0x1",
    "9223372036854775808",
    "\N{FULLWIDTH DIGIT ONE}",
]

# The server's validation rules read durations as Go does. reapd rounds up to microseconds, and Go's fractions,
# which are floating-point, can come out a nanosecond long.
EXCESS = "duration(self.ours) - duration(self.text)"
RULE = f"{EXCESS} >= duration('-3ns') && {EXCESS} <= duration('1us')"
TEXT = {"type": "string", "maxLength": 200}
CASE = {"type": "object", "properties": {"text": TEXT, "ours": TEXT}, "x-kubernetes-validations": [{"rule": RULE}]}
SCHEMA = {"type": "object", "properties": {"cases": {"type": "array", "maxItems": 1000, "items": CASE}}}
DEFINITION = {
    "metadata": {"name": "trials.lab.example"},
    "spec": {
        "group": "lab.example",
        "scope": "Cluster",
        "names": {"kind": "Trial", "plural": "trials"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": SCHEMA}}],
    },
}
TRIALS = "/apis/lab.example/v1/trials"


def duration(generator):
    """Half of them are damaged, in one place. None is negative or has reapd's own units, w, d and min."""
    words = [generator.choice(each) for _ in range(generator.randint(1, 3)) for each in (NUMBERS, UNITS)]
    if generator.random() < 0.5:
        at = generator.randint(0, len(words))
        words[at : at + generator.randint(0, 1)] = [generator.choice(DAMAGE)]
    return "".join(words).lstrip("-") or "0"


def test_durations_are_valid_and_as_long_as_on_the_api_server(cluster, tmp_path):
    generator = random.Random(1)
    texts = [duration(generator) for _ in range(800)]
    (tmp_path / "cases.json").write_text(json.dumps(texts))
    ours = dict(zip(texts, probe("durations", tmp_path / "cases.json")))
    refused = [text for text in ours if ours[text] is None]
    cases = [{"text": text, "ours": f"{ours[text]}us"} for text in ours if ours[text] is not None]

    def server_refuses(text):
        try:
            cluster.api.get("/version", timeout=text)
        except ApiError as error:
            return error.code == 400
        return False

    cluster.api.post(DEFINITIONS, DEFINITION)
    assert [text for text in refused if not server_refuses(text)] == []
    assert not server_refuses("1m")

    # One request carries every case, and a wrong one to show that the rule bites.
    wait_until(lambda: cluster.api.find(TRIALS))
    wrong = {"text": "1.5h", "ours": "89m"}
    trial = {"apiVersion": "lab.example/v1", "kind": "Trial", "metadata": {"name": "all"}, "cases": [*cases, wrong]}
    with pytest.raises(ApiError, match=rf"is invalid: cases\[{len(cases)}\]: "):
        cluster.api.post(TRIALS, trial)
    assert min(len(cases), len(refused)) > 200
