// The sparse layer's backward pass for the rows that aren't hot: each sums its own run, in order, with no atomics.
// Options: GRADIENT, VECTOR, HAS_VALUES, and INTO_TABLE to write each sum to its own row, the hot rows' too.
#include "common.cuh"
#include "tally.cuh"

constexpr int UNROLL = 8;

// blockIdx.y is a tile of columns, whose gradients stay in L2. The grid starts with the narrow last tile and, in each
// tile, with the longest runs, so that it doesn't end on a few slow threads.
extern "C" __global__ void __launch_bounds__(BLOCK, 4) sum_by_row(const Pack<GRADIENT, VECTOR>* __restrict__ gradient,  // [samples, gradient_stride]
                                      const int4* __restrict__ runs, const Tally* __restrict__ tally,
                                      const int* __restrict__ run_samples, const float* __restrict__ run_values,
                                      Pack<float, VECTOR>* sums,  // [runs or rows, sums_stride]
                                      const Pack<float, VECTOR>* __restrict__ hot_sums, const int* __restrict__ location,
                                      int columns, int tile_columns, int gradient_stride, int sums_stride) {
    const int first_column = (gridDim.y - 1 - blockIdx.y) * tile_columns;
    const unsigned lanes = min(tile_columns, columns - first_column), thread = thread_index();
    const int place = (INTO_TABLE ? 0 : tally->hot_rows) + thread / lanes, column = first_column + thread % lanes;
    if (place >= tally->present_rows) return;
    const int4 run = runs[place];
    if (INTO_TABLE && place < tally->hot_rows) {
        sums[(size_t)run.z * sums_stride + column] = hot_sums[(size_t)location[run.z] * sums_stride + column];
        return;
    }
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
    sums[(size_t)(INTO_TABLE ? run.z : place) * sums_stride + column] = sum;
}
