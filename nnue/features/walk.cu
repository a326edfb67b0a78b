// Boards to feature indices, a warp a position. walk.py reads the same tables on the CPU.
// Options: PIECE_SETS, SLOTS.
#include "common.cuh"

using Bitboard = unsigned long long;

struct Record {  // nnue.board.record.RECORD
    Bitboard black, type0, type1, type2;
    short score;
    unsigned short move, ply;
    unsigned char clock, flags;
};

// Appends each lane's row, if it has one, in lane order.
__device__ void append(int* rows, int& count, int row) {
    const unsigned present = __ballot_sync(ALL_LANES, row != NO_ROW);
    if (row != NO_ROW) rows[count + __popc(present & (1u << threadIdx.x % WARP) - 1)] = row;
    count += __popc(present);
}

extern "C" __global__ void walk(const Record* __restrict__ records,
                                const int* __restrict__ piece_tables,  // [set, perspective, king, colour, type, square]
                                const int* __restrict__ bucket_by_men,
                                int* indices,  // [side, position, SLOTS]
                                float* score, float* result, long long* bucket, int positions) {
    const int position = thread_index() / WARP, lane = threadIdx.x % WARP;
    if (position >= positions) return;
    const Record record = records[position];
    const Bitboard castling = record.type0 & record.type1 & record.type2;
    const Bitboard type0 = record.type0 ^ castling, type1 = record.type1 ^ castling, type2 = record.type2;
    const Bitboard occupied = type0 | type1 | type2;
    if (lane == 0) {
        score[position] = record.score;
        result[position] = 0.5f * (record.flags >> 1 & 3);
        bucket[position] = bucket_by_men[__popcll(occupied)];
    }

    // Lane n takes the man that has n others below it.
    int square = 0;
    for (int step = 32; step; step /= 2)
        if (__popcll(occupied & (1ull << square + step) - 1) <= lane) square += step;
    const bool has_man = lane < __popcll(occupied);
    const int colour = record.black >> square & 1;
    const int type = (type0 >> square & 1) | (type1 >> square & 1) << 1 | (type2 >> square & 1) << 2;

    for (int side = 0; side < 2; ++side) {
        const int perspective = (record.flags ^ side) & 1;
        const int king = __ffsll(type1 & type2 & (perspective ? record.black : ~record.black)) - 1;
        int* rows = indices + ((size_t)side * positions + position) * SLOTS;
        int count = 0;
        for (int set = 0; set < PIECE_SETS; ++set) {
            const int* table = piece_tables + ((set * 2 + perspective) * 64 + king) * 2 * 6 * 64;
            append(rows, count, has_man ? table[(colour * 6 + type - 1) * 64 + square] : NO_ROW);
        }
        for (int slot = count + lane; slot < SLOTS; slot += WARP) rows[slot] = NO_ROW;
    }
}
