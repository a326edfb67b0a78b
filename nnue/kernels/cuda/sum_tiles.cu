// Adds up what the tiles of each bucket wrote, in a fixed order. blockIdx.y is the bucket. Option: TILE.
#include "common.cuh"
#include "tiles.cuh"

extern "C" __global__ void sum_tiles(const Pack<float, 4>* __restrict__ partials,  // [tiles, columns]
                                     const int* __restrict__ starts,
                                     Pack<float, 4>* sums,  // [buckets, columns]
                                     int columns) {
    const size_t column = thread_index();
    if (column >= columns) return;
    int first = 0;
    for (int bucket = 0; bucket < blockIdx.y; ++bucket) first += count_tiles(starts, bucket);
    const int end = first + count_tiles(starts, blockIdx.y);
    Pack<float, 4> sum = {};
#pragma unroll 8
    for (int tile = first; tile < end; ++tile) {
        const Pack<float, 4> partial = partials[(size_t)tile * columns + column];
#pragma unroll
        for (int k = 0; k < 4; ++k) sum.at[k] += partial.at[k];
    }
    sums[(size_t)blockIdx.y * columns + column] = sum;
}
