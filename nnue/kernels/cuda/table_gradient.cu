// The sparse layer's whole backward pass in one launch, for batches too small to repay sorting.
// Options: VECTOR, HAS_VALUES.
#include "common.cuh"

using Floats = Pack<float, VECTOR>;
constexpr int PARTS = 4;  // vectors to a lane

// A warp takes a row and a tile of columns, and looks through all entries for that row's, in order.
extern "C" __global__ void scan_entries(const int* __restrict__ indices, const float* __restrict__ values,
                                        const Floats* __restrict__ gradient,  // [samples, columns]
                                        Floats* sums,                         // [rows, columns]
                                        int entries, int slots, int rows, int columns) {
    const int row = thread_index() / WARP, lane = threadIdx.x % WARP, column = blockIdx.y * PARTS * WARP + lane;
    if (row >= rows) return;
    Floats sum[PARTS] = {};
    for (int first = 0; first < entries; first += 4 * WARP) {
        int found[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) found[k] = first + k * WARP + lane < entries ? indices[first + k * WARP + lane] : NO_ROW;
#pragma unroll
        for (int k = 0; k < 4; ++k)
            for (unsigned own = __ballot_sync(ALL_LANES, found[k] == row); own; own &= own - 1) {
                const int entry = first + k * WARP + __ffsll(own) - 1;
                const float value = HAS_VALUES ? values[entry] : 1.f;
#pragma unroll
                for (int part = 0; part < PARTS; ++part) {
                    if (column + part * WARP >= columns) continue;
                    const Floats above = gradient[(size_t)(entry / slots) * columns + column + part * WARP];
#pragma unroll
                    for (int c = 0; c < VECTOR; ++c) sum[part].at[c] += value * above.at[c];
                }
            }
    }
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
        if (column + part * WARP < columns) sums[(size_t)row * columns + column + part * WARP] = sum[part];
}

// A thread takes a sample and a column. The order of the sums varies from run to run.
extern "C" __global__ void add_entries(const int* __restrict__ indices, const float* __restrict__ values,
                                       const float* __restrict__ gradient, float* sums,  // zeros
                                       int samples, int slots, int width) {
    const size_t sample = thread_index() / width;
    if (sample >= samples) return;
    const float above = gradient[thread_index()];
    sums += thread_index() % width;
    for (size_t entry = sample * slots; entry < (sample + 1) * slots; ++entry)
        if (indices[entry] != NO_ROW) atomicAdd(sums + (size_t)indices[entry] * width, HAS_VALUES ? values[entry] * above : above);
}
