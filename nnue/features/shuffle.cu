// nnue.data.shuffle.gather_shuffled, with a thread for each 8 bytes of a record.
#include "common.cuh"

using Word = unsigned long long;
constexpr int WORDS = 5, ROUNDS = 4;

__device__ Word mix(Word key) {
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
    key = (key ^ key >> 27) * 0x94D049BB133111EB;
    return key ^ key >> 31;
}

extern "C" __global__ void gather_shuffled(const Word* __restrict__ window, Word* target, int size, int first, int count,
                                           int key_high, int key_low) {
    if (thread_index() >= (size_t)count * WORDS) return;
    const int bits = size > 16 ? 64 - __clzll(size - 1) : 4;
    const Word key = (Word)(unsigned)key_high << 32 | (unsigned)key_low, mask = (1ull << bits) - 1;
    Word place = first + thread_index() / WORDS;
    do {
#pragma unroll
        for (int turn = 0; turn < ROUNDS; ++turn) {
            const Word secret = mix(key + turn);
            place = place * (secret | 1) + (secret >> 32) & mask;
            place ^= place >> (bits + 1) / 2;
        }
    } while (place >= size);
    target[thread_index()] = window[place * WORDS + thread_index() % WORDS];
}
