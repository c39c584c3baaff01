"""reapd's label selectors against the API server's own."""

import json
import random
import re

from support.api import ApiError
from support.probe import probe

KEYS = ["a", "b", "in", "notin", "example.com/tier", "A_b.c", "k" * 63]
VALUES = ["", "x", "y", "in", "X", "5", "007", "12", "x-1.y_z", "v" * 63, "9223372036854775808"]
BAD_WORDS = ["-a", "a-", "-5", "+5", "/a", "a/", "a/b/c", "Example.com/a", "a..b/c", "k" * 64, "é", "*", '"x"']
SYMBOLS = ["=", "==", "!=", "!", ",", "(", ")", "<", ">", "in", "notin", "IN"]


def term(generator):
    key, value = generator.choice(KEYS), generator.choice(VALUES)
    values = [word for each in generator.sample(VALUES, generator.randint(0, 3)) for word in (",", each)][1:]
    return generator.choice(
        [
            [key],
            ["!", key],
            [key, generator.choice(["=", "==", "!="]), value],
            [key, generator.choice("<>"), generator.choice(["5", "7", value])],
            [key, generator.choice([" in ", " notin "]), "(", *values, ")"],
        ]
    )


def selector(generator):
    """Half of them are damaged, in one place."""
    words = [word for _ in range(generator.randint(0, 3)) for word in (",", *term(generator))][1:]
    if generator.random() < 0.5:
        at = generator.randint(0, len(words))
        words[at : at + generator.randint(0, 1)] = [generator.choice(["", *SYMBOLS, *SYMBOLS, *BAD_WORDS])]
    return "".join(word + generator.choice(["", "", " ", "\t"]) for word in words)


def test_selectors_match_and_fail_as_on_the_api_server(cluster, tmp_path):
    generator = random.Random(1)
    labels = [{key: generator.choice(VALUES) for key in generator.sample(KEYS, size % 6)} for size in range(18)]
    # Some versions of the server refuse an empty value between or after two commas, by accident.
    selectors = [text for text in (selector(generator) for _ in range(1200)) if not re.search(r"\([^)]*,\s*,", text)]
    collection = "/api/v1/namespaces/selectors/configmaps"
    cluster.namespace("selectors")
    for index, each in enumerate(labels):
        cluster.api.post(collection, {"metadata": {"name": str(index), "labels": each}})

    def servers_answer(text):
        try:
            names = [item["metadata"]["name"] for item in cluster.api.list(collection, labelSelector=text)]
        except ApiError as error:
            assert error.code == 400
            return None
        return sorted(int(name) for name in names if name.isdigit())

    (tmp_path / "cases.json").write_text(json.dumps({"selectors": selectors, "labels": labels}))
    ours = dict(zip(selectors, probe("select", tmp_path / "cases.json")))
    theirs = {text: servers_answer(text) for text in ours}

    assert ours == theirs
    assert sum(answer is None for answer in theirs.values()) > 200
    assert sum(0 < len(answer or []) < len(labels) for answer in theirs.values()) > 200
