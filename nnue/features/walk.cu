// Boards to feature indices: a warp a position, a lane a man. walk.py reads the same tables on the CPU.
// Options: PIECE_SETS, THREAT_SETS, PAWN_PAIR_SETS, SLOTS, and TERMS and CELLS, the sizes of the lookups.
#include "common.cuh"

using Bitboard = unsigned long long;

constexpr int PAWN = 1, BISHOP = 3, ROOK = 4, QUEEN = 5;
constexpr int MEN = 2 * 6 * 64;  // a table's entries for one man: colour, type and square

struct Record {  // nnue.board.record.RECORD
    Bitboard black, type0, type1, type2;
    short score;
    unsigned short move, ply;
    unsigned char clock, flags;
};

struct Board {
    Bitboard black, type0, type1, type2;

    __device__ Bitboard occupied() const { return type0 | type1 | type2; }
    __device__ Bitboard pawns() const { return type0 & ~(type1 | type2); }
    __device__ int king(int colour) const { return __ffsll(type1 & type2 & (colour ? black : ~black)) - 1; }
    __device__ int colour(int square) const { return black >> square & 1; }
    __device__ int type(int square) const {
        return (type0 >> square & 1) | (type1 >> square & 1) << 1 | (type2 >> square & 1) << 2;
    }
    __device__ int man(int square, int perspective, int view) const {
        return ((colour(square) ^ perspective) * 6 + type(square) - 1) * 64 + (square ^ view);
    }
    __device__ int pawn(int square, int perspective, int view) const {
        return (colour(square) ^ perspective) * 64 + (square ^ view);
    }

    // As nnue.board.position.attacks, from the tables of nnue.board.attacks.
    __device__ Bitboard attacks(int square, const Bitboard* rays, const Bitboard* steps) const {
        Bitboard attacked = steps[(colour(square) * 8 + type(square)) * 64 + square];
#pragma unroll
        for (int line = 0; line < 4; ++line) {
            const Bitboard above = rays[line * 64 + square], below = rays[(4 + line) * 64 + square];
            const Bitboard blockers = above & occupied(), nearest_below = 1ull << 63 - __clzll(below & occupied() | 1);
            if (type(square) == QUEEN || type(square) == (line < 2 ? BISHOP : ROOK))
                attacked |= (blockers ^ (blockers - nearest_below)) & (above | below);
        }
        return attacked;
    }
};

struct Term {  // of nnue.features.counts.Lookups
    int weights[12], most, stride;
};

struct List {
    int* rows;
    int count;

    // Each lane's row, if it has one, in lane order.
    __device__ void append(int row) {
        const unsigned present = __ballot_sync(ALL_LANES, row != NO_ROW);
        if (row != NO_ROW) rows[count + __popc(present & (1u << threadIdx.x % WARP) - 1)] = row;
        count += __popc(present);
    }

    // `row_of(square)` for each of this lane's `squares`.
    template <typename RowOf> __device__ void append_each(Bitboard squares, RowOf row_of) {
        for (; __ballot_sync(ALL_LANES, squares != 0); squares &= squares - 1)
            append(squares ? row_of(__ffsll(squares) - 1) : NO_ROW);
    }
};

extern "C" __global__ void walk(const Record* __restrict__ records,
                                const int* __restrict__ pieces,  // these seven are nnue.features.inputs.Tables
                                const int* __restrict__ threats, const int* __restrict__ threat_views,
                                const int* __restrict__ pawn_pairs, const int* __restrict__ pawn_pair_views,
                                const Term* __restrict__ count_terms, const int* __restrict__ count_values,
                                const Bitboard* __restrict__ rays, const Bitboard* __restrict__ steps,
                                int* indices,  // [side, position, SLOTS]
                                long long* bucket, int positions) {
    const int position = thread_index() / WARP, lane = threadIdx.x % WARP;
    if (position >= positions) return;
    const Record record = records[position];
    const Bitboard castling = record.type0 & record.type1 & record.type2;
    const Board board = {record.black, record.type0 ^ castling, record.type1 ^ castling, record.type2};

    int square = 0;  // of the man that has `lane` others below it
    for (int step = 32; step; step /= 2)
        if (__popcll(board.occupied() & (1ull << square + step) - 1) <= lane) square += step;
    const bool has_man = lane < __popcll(board.occupied());
    const Bitboard victims = THREAT_SETS && has_man ? board.attacks(square, rays, steps) & board.occupied() : 0;
    const Bitboard lower_pawns = has_man && board.type(square) == PAWN ? board.pawns() & (1ull << square) - 1 : 0;

    const auto look_up = [&](int table, int perspective) {
        int cell = 0;
        for (const Term* term = count_terms + table * TERMS; term < count_terms + (table + 1) * TERMS && term->stride; ++term) {
            int count = has_man ? term->weights[board.man(square, perspective, 0) / 64] : 0;
            for (int step = WARP / 2; step; step /= 2) count += __shfl_xor_sync(ALL_LANES, count, step);
            cell += min(count, term->most) * term->stride;
        }
        return count_values[table * CELLS + cell];
    };
    const int chosen = look_up(0, record.flags & 1);
    if (lane == 0) bucket[position] = chosen;

    for (int side = 0; side < 2; ++side) {
        const int perspective = (record.flags ^ side) & 1, by_king = perspective * 64 + board.king(perspective);
        List list = {indices + ((size_t)side * positions + position) * SLOTS, 0};
        for (int set = 0; set < PIECE_SETS; ++set) {
            const int block = look_up(1 + set, perspective);
            list.append(has_man ? pieces[(block * 128 + by_king) * MEN + board.man(square, 0, 0)] : NO_ROW);
        }
        for (int set = 0; set < THREAT_SETS; ++set) {
            const int view = threat_views[set * 128 + by_king];
            const int first = (set * MEN + board.man(square, perspective, view)) * MEN;
            list.append_each(victims, [&](int other) { return threats[first + board.man(other, perspective, view)]; });
        }
        for (int set = 0; set < PAWN_PAIR_SETS; ++set) {
            const int view = pawn_pair_views[set * 128 + by_king];
            const int first = (set * 128 + board.pawn(square, perspective, view)) * 128;
            list.append_each(lower_pawns, [&](int other) { return pawn_pairs[first + board.pawn(other, perspective, view)]; });
        }
        for (int slot = list.count + lane; slot < SLOTS; slot += WARP) list.rows[slot] = NO_ROW;
    }
}
