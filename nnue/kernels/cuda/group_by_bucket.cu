// A stable counting sort of positions by bucket, in one block. Each warp takes its own stretch of the batch.
#include "common.cuh"

constexpr int WARPS = 32, MOST_BUCKETS = 256;

extern "C" __global__ void __launch_bounds__(WARPS * WARP)
group_by_bucket(const long long* __restrict__ bucket, long long* order, int* starts, int positions, int buckets) {
    __shared__ int cursors[WARPS][MOST_BUCKETS], totals[MOST_BUCKETS];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int stretch = (positions + WARPS - 1) / WARPS, first = warp * stretch, end = min(first + stretch, positions);
    for (int each = lane; each < buckets; each += WARP) cursors[warp][each] = 0;
    __syncwarp();
    for (int position = first + lane; position < end; position += WARP) atomicAdd(&cursors[warp][bucket[position]], 1);
    __syncthreads();

    int total = 0;
    if (threadIdx.x < buckets) {
        for (int each = 0; each < WARPS; ++each) total += cursors[each][threadIdx.x];
        totals[threadIdx.x] = total;
    }
    __syncthreads();
    if (threadIdx.x < buckets) {
        int start = 0;
        for (int each = 0; each < threadIdx.x; ++each) start += totals[each];
        starts[threadIdx.x] = start;
        for (int each = 0; each < WARPS; ++each) {
            const int count = cursors[each][threadIdx.x];
            cursors[each][threadIdx.x] = start;
            start += count;
        }
    }
    if (threadIdx.x == 0) starts[buckets] = positions;
    __syncthreads();

    for (int group = first; group < end; group += WARP) {
        const int position = group + lane, mine = position < end ? bucket[position] : -1;
        const int before = __popc(__match_any_sync(ALL_LANES, mine) & (1u << lane) - 1);
        if (mine >= 0) order[cursors[warp][mine] + before] = position;
        __syncwarp();
        if (mine >= 0) atomicAdd(&cursors[warp][mine], 1);
        __syncwarp();
    }
}
