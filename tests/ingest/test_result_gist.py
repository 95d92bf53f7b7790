"""A result has one gist in all its spellings, and another result has another."""

import json
from random import Random

import pytest

from ingest.result_gist import gist


def value(chance, depth=0):
    leaves = [chance.randrange(1000), chance.random(), True, None, "台灯 😀", 'a "lamp"\n', "C:\\users"]
    items = [value(chance, depth + 1) for _ in range(chance.randint(1, 3))] if depth < 3 else leaves
    return chance.choice([items, {f"key_{n}": item for n, item in enumerate(items)}, chance.choice(leaves)])


@pytest.mark.parametrize("seed", range(20))
def test_the_layout_of_json_and_geminis_wrappers_do_not_matter(seed):
    result = {"found": value(Random(seed))}
    spellings = [
        json.dumps(wrapped, **options)
        for wrapped in (result, {"output": result}, {"return_value": [result]})
        for options in ({}, {"indent": 2}, {"ensure_ascii": False, "separators": (",", ":")})
    ]
    assert len(set(map(gist, spellings))) == 1


def test_other_results_differ():
    results = ["", "7", "8", '{"left": 7}', '{"sold": 7}', "Order placed", "order placed", "\\u", "\ud83d"]
    results += [f"{start}{'x' * 3000}{end}" for start in ("", "[") for end in "ab"]
    assert len(set(map(gist, results))) == len(results)
