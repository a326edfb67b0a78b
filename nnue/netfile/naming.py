"""Names for a head's values, which the page, the test vectors and the C evaluator share."""

from collections import Counter

from nnue.model.description import Description
from nnue.model.operations import Dense, Operation

ACTIVATED = "accumulator_activated"


def value_names(description: Description) -> dict[Operation, str]:
    """A layer's sums are `l1_sums`, and what follows from them is named for its operation, as in `l1_clipped`."""
    names: dict[Operation, str] = {description.transformer: ACTIVATED}
    layer, uses = "", Counter[str]()
    for node in description.operations[1:]:
        layer = node.name if isinstance(node, Dense) else layer
        name = f"{layer}_{'sums' if isinstance(node, Dense) else type(node).__name__.lower()}"
        uses[name] += 1
        names[node] = name + str(uses[name]) * (uses[name] > 1)
    return names | {description.head: "positional"}
