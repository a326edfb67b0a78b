// Adds up what the tiles of each bucket wrote, in a fixed order. blockIdx.y is the bucket, and threadIdx.y takes its
// share of the tiles. Options: TILE, VECTOR.
#include "common.cuh"
#include "tiles.cuh"

using Floats = Pack<float, VECTOR>;

extern "C" __global__ void sum_tiles(const Floats* __restrict__ partials,  // [tiles, columns]
                                     const int* __restrict__ starts,
                                     Floats* sums,  // [buckets, columns]
                                     int columns) {
    const size_t column = thread_index();
    const int first = first_tile(starts, blockIdx.y), end = column < columns ? first + count_tiles(starts, blockIdx.y) : 0;
    Floats sum = {};
#pragma unroll 8
    for (int tile = first + threadIdx.y; tile < end; tile += blockDim.y) add(sum, partials[(size_t)tile * columns + column]);
    sum = sum_over_y(sum);
    if (threadIdx.y == 0 && column < columns) sums[(size_t)blockIdx.y * columns + column] = sum;
}
