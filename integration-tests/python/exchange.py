"""Reads exported sets and sketches with the stock Python libraries, and prints what they hold."""

import json
import sys

from datasketches import hll_sketch, hll_union
from pyroaring import BitMap, BitMap64


def united(image: bytes, ids: list[int] | list[str]) -> dict[str, float | str]:
    """Estimates of our sketch, of theirs of the same IDs, and of the union of both."""
    ours = hll_sketch.deserialize(image)
    theirs = hll_sketch(ours.lg_config_k)
    for one in ids:
        theirs.update(one)
    union = hll_union(ours.lg_config_k)
    union.update(ours)
    union.update(theirs)
    return {
        "ours": ours.get_estimate(),
        "union": union.get_estimate(),
        "theirs": theirs.serialize_compact().hex(),
    }


def main() -> None:
    given = json.load(sys.stdin)
    found = {
        "narrow": list(BitMap.deserialize(bytes.fromhex(given["narrow"]))),
        "wide": list(BitMap64.deserialize(bytes.fromhex(given["wide"]))),
        "sketches": [united(bytes.fromhex(image), ids) for image, ids in given["sketches"]],
    }
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
