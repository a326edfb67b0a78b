KING, PLANES = 6, 704


def material(their_queens, majors):
    return 0 if their_queens else 1 if majors else 2


def king_block(perspective, king, colour, piece, square, material):
    view = 56 * perspective ^ (7 if king % 8 > 3 else 0)
    rank, file = divmod(king ^ view, 8)
    enemy = colour != perspective and piece != KING
    return PLANES * (32 * material + 4 * rank + file) + 384 * enemy + 64 * (piece - 1) + (square ^ view)


def any_block(row):
    return row % PLANES


def stack(men, pawns, our_queens, their_queens):
    queens = 2 * (our_queens > 0) + (their_queens > 0)
    return 24 * ((men - 1) // 4) + 4 * (pawns // 3) + queens


def head(accumulators):
    first = accumulators.dense("l1", 32, "int8", scale=128, shared=True)
    lower = first.dual()
    upper = lower.dense("l2", 32, "int8", scale=64, shared=True).dual()
    return lower.concat(upper).dense("output", 1, "int8", scale=128, shared=True) + first[30] - first[31]
