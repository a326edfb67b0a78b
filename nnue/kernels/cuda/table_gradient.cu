// The sparse layer's whole backward pass in one launch, for batches too small to repay sorting.
// Options: HAS_VALUES.
#include "common.cuh"

constexpr int ROUND = BLOCK * WARP;  // entries that a block looks through at once
constexpr int UNROLL = 16;

// A block's share of the rows: those whose low bits are its number. gridDim.x is a power of two.
__device__ bool is_own(int row) { return row != NO_ROW && (row & gridDim.x - 1) == blockIdx.x; }

// Lists, in order, which of the round's entries are the block's own, and returns their number.
__device__ int list_own(const int* __restrict__ indices, int entries, unsigned short* list) {
    __shared__ int by_warp[BLOCK / WARP];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, first = warp * WARP * WARP;
    unsigned own = 0;  // a bit for each of the thread's 32 consecutive entries
    if (first < entries) {
        int found[WARP];
#pragma unroll
        for (int k = 0; k < WARP; ++k) found[k] = first + k * WARP + lane < entries ? indices[first + k * WARP + lane] : NO_ROW;
#pragma unroll
        for (int k = 0; k < WARP; ++k) {
            const unsigned votes = __ballot_sync(ALL_LANES, is_own(found[k]));
            if (k == lane) own = votes;
        }
    }
    int through = __popc(own);
    for (int step = 1; step < WARP; step *= 2) {
        const int before = __shfl_sync(ALL_LANES, through, max(lane - step, 0));
        if (lane >= step) through += before;
    }
    if (lane == WARP - 1) by_warp[warp] = through;
    __syncthreads();  // also: the list of the round before has been read
    int place = through - __popc(own), count = 0;
    for (int other = 0; other < BLOCK / WARP; ++other) place += other < warp ? by_warp[other] : 0, count += by_warp[other];
    for (; own; own &= own - 1) list[place++] = threadIdx.x * WARP + __ffsll(own) - 1;
    __syncthreads();
    return count;
}

// A thread takes a column of its block's rows. It adds by atomics as they need no wait, but no other thread touches
// those sums, so their order is the entries'.
extern "C" __global__ void scan_entries(const int* __restrict__ indices, const float* __restrict__ values,
                                        const float* __restrict__ gradient,  // [samples, width]
                                        float* sums,                         // [rows, width]
                                        int entries, int slots, int rows, int width) {
    __shared__ unsigned short list[ROUND];
    const int column = blockIdx.y * BLOCK + threadIdx.x;
    for (size_t row = blockIdx.x; row < rows && column < width; row += gridDim.x) sums[row * width + column] = 0;
    for (int first = 0; first < entries; first += ROUND) {
        const int count = list_own(indices + first, entries - first, list);
        for (int start = 0; start < count && column < width; start += UNROLL) {
            int row[UNROLL];
            float added[UNROLL];
#pragma unroll
            for (int k = 0; k < UNROLL; ++k) {
                const unsigned entry = first + list[min(start + k, count - 1)];
                row[k] = indices[entry];
                added[k] = (HAS_VALUES ? values[entry] : 1.f) * gradient[(size_t)(entry / slots) * width + column];
            }
#pragma unroll
            for (int k = 0; k < UNROLL; ++k)
                if (start + k < count) atomicAdd(sums + (size_t)row[k] * width + column, added[k]);
        }
    }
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
