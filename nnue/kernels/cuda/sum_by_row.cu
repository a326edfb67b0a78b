// The sparse layer's backward pass for the rows that aren't hot: each sums its own run, in order, with no atomics.
// Options: GRADIENT, VECTOR, HAS_VALUES.
#include "common.cuh"
#include "tally.cuh"

constexpr int UNROLL = 8;

// blockIdx.y is a tile of columns, whose gradients stay in L2. The grid starts with the narrow last tile and, in each
// tile, with the longest runs, so that it doesn't end on a few slow threads.
extern "C" __global__ void __launch_bounds__(BLOCK, 4) sum_by_row(const Pack<GRADIENT, VECTOR>* __restrict__ gradient,  // [samples, gradient_stride]
                                      const int4* __restrict__ runs, const Tally* __restrict__ tally,
                                      const int* __restrict__ run_samples, const float* __restrict__ run_values,
                                      Pack<float, VECTOR>* sums,  // [runs, sums_stride]
                                      int columns, int tile_columns, int gradient_stride, int sums_stride) {
    const int first_column = (gridDim.y - 1 - blockIdx.y) * tile_columns;
    const unsigned lanes = min(tile_columns, columns - first_column), thread = thread_index();
    const int place = tally->hot_rows + thread / lanes, column = first_column + thread % lanes;
    if (place >= tally->present_rows) return;
    const int4 run = runs[place];
    gradient += column;
    Pack<float, VECTOR> sum = {};
    for (int entry = run.x; entry < run.y; entry += UNROLL) {
        Pack<GRADIENT, VECTOR> rows[UNROLL] = {};
#pragma unroll
        for (int k = 0; k < UNROLL; ++k)
            if (entry + k < run.y) rows[k] = gradient[(size_t)(unsigned)run_samples[entry + k] * (unsigned)gradient_stride];
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            const float value = HAS_VALUES && entry + k < run.y ? run_values[entry + k] : 1.f;
#pragma unroll
            for (int c = 0; c < VECTOR; ++c) sum.at[c] += value * rows[k].get(c);
        }
    }
    sums[(size_t)place * sums_stride + column] = sum;
}
