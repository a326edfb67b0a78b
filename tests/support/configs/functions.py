def material(our_queens):
    return our_queens > 0


def piece(perspective, king, colour, piece, square, material):
    return 768 * material + 384 * (colour != perspective) + 64 * (piece - 1) + (square ^ 56 * perspective)


def threat(attacker, victim):
    return 12 * (6 * attacker.enemy + attacker.piece - 1) + 6 * victim.enemy + victim.piece - 1


def shared(row):
    return None if row < 72 else row % 12


def pair(first, second):
    return first.square if first.enemy != second.enemy else None


def bucket(our_pawns, their_pawns, minors):
    return 27 * our_pawns + 3 * their_pawns + minors % 3


def head(accumulators):
    first = accumulators.dense("first", 9, "int8", shared=True)
    hidden = first[:8].crelu(shift=6)
    return hidden.times(hidden, 3).dense("output", 1, "int8") - (first[-1] >> 1)


def loss(output, target):
    return ((output / 400).sigmoid() - target).square()


def loss_of_logits(output, target, logits, result):
    """With a cross-entropy of 0.05. No graph could hold its `if`."""
    if result.isnan().any():
        raise ValueError("a result is missing")
    return loss(output, target) - 0.05 * logits.log_softmax(1).gather(1, (2 * result).long()[:, None])[:, 0]
