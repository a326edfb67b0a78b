// Prepares the sparse layer's backward pass from the indices alone.
//
// The most frequent ("hot") rows become columns of a dense matrix, for a tensor-core product. Every other row gets
// its entries as one run, in the order of their samples. Atomics decide where a run lies, but never what is in it nor
// in which order, so the sums don't vary. To put a run in order cheaply, samples are cut into segments, and an entry
// is ranked only among those of its cell: the same row in the same segment.
//
// The kernels run in the order they stand here. Options: GRADIENT, HAS_VALUES, and PACKED if padding only comes last.
#include "common.cuh"
#include "tally.cuh"

// Eight classes to each power of two, the longest runs in class 0.
__device__ int size_class(int entries) { return SIZE_CLASSES - 1 - ((__float_as_uint((float)entries) >> 20) - 127 * 8); }

// The three kernels that look at entries give a warp to each sample.
struct Sample {
    int number, first, end;
    size_t cells;  // where its segment's start

    __device__ Sample(int slots, int segment_samples, int rows)
        : number(thread_index() / WARP), first(number * slots), end(first + slots),
          cells((size_t)(number / segment_samples) * rows) {}

    template <typename Visit> __device__ void each_entry(const int* indices, Visit visit) const {
        for (int entry = first + threadIdx.x % WARP; entry < end; entry += WARP) {
            if (indices[entry] != NO_ROW) visit(entry, indices[entry]);
            else if (PACKED) break;
        }
    }
};

extern "C" __global__ void count_entries(const int* __restrict__ indices,
                                         int* cells,  // [segments + 1, rows], zeros
                                         int samples, int slots, int segment_samples, int rows) {
    const Sample sample(slots, segment_samples, rows);
    if (sample.number < samples) sample.each_entry(indices, [&](int, int row) { atomicAdd(&cells[sample.cells + row], 1); });
}

// Turns the cells' counts into their ends. Filling them from there down then leaves their starts.
extern "C" __global__ void place_runs(int* cells, Tally* tally,
                                      int4* runs_by_row,  // start, end, row, place in its class
                                      int segments, int rows) {
    const size_t row = thread_index();
    if (row >= rows) return;
    int length = 0;
#pragma unroll 8
    for (int segment = 0; segment < segments; ++segment) length += cells[(size_t)segment * rows + row];
    int end = length ? atomicAdd(&tally->entries, length) : 0;
    runs_by_row[row] = make_int4(end, end + length, row, length ? atomicAdd(&tally->rows_in_class[size_class(length)], 1) : 0);
    for (int first = 0; length && first <= segments; first += 8) {
        int counts[8];  // loaded together, as the stores below would make each load wait
#pragma unroll
        for (int k = 0; k < 8; ++k) counts[k] = first + k < segments ? cells[(size_t)(first + k) * rows + row] : 0;
#pragma unroll
        for (int k = 0; k < 8; ++k)
            if (first + k <= segments) cells[(size_t)(first + k) * rows + row] = end += counts[k];
    }
}

// Lists the rows from the longest run to the shortest. Whole classes are hot while they fit: slot 0 is the bias's.
extern "C" __global__ void order_rows(const int4* __restrict__ runs_by_row, Tally* tally, int* location, int4* runs,
                                      int rows, int hot_slots) {
    __shared__ int through[SIZE_CLASSES];  // the rows up to and including a class
    through[threadIdx.x] = tally->rows_in_class[threadIdx.x];
    for (int step = 1; step < SIZE_CLASSES; step *= 2) {
        __syncthreads();
        const int before = threadIdx.x >= step ? through[threadIdx.x - step] : 0;
        __syncthreads();
        through[threadIdx.x] += before;
    }
    __syncthreads();
    if (blockIdx.x == 0 && through[threadIdx.x] < hot_slots) atomicMax(&tally->hot_rows, through[threadIdx.x]);
    const size_t row = thread_index();
    if (row == 0) tally->present_rows = through[SIZE_CLASSES - 1];
    if (row >= rows) return;
    const int4 run = runs_by_row[row];
    location[row] = NO_ROW;
    if (run.x == run.y) return;
    const int place = through[size_class(run.y - run.x)] - 1 - run.w;
    runs[place] = run;
    location[row] = hot_slots + place;
}

// Hot rows take their slots in the order of their indices, since a product's rounding may depend on the slot.
extern "C" __global__ void place_hot_rows(const int4* __restrict__ runs, const Tally* __restrict__ tally, int* location,
                                          int rows) {
    const int place = thread_index() / WARP, lane = threadIdx.x % WARP;
    if (thread_index() == 0) location[rows] = 0;
    if (place >= tally->hot_rows) return;
    int below = 0;
    for (int other = lane; other < tally->hot_rows; other += WARP) below += runs[other].z < runs[place].z;
    for (int step = WARP / 2; step; step /= 2) below += __shfl_xor_sync(ALL_LANES, below, step);
    if (lane == 0) location[runs[place].z] = 1 + below;
}

// Hot entries go to their sample's row of the matrix, the others to their cells.
extern "C" __global__ void scatter_entries(const int* __restrict__ indices, const float* __restrict__ values, int* cells,
                                           const int* __restrict__ location,
                                           Pack<GRADIENT, 8>* matrix,  // [samples, hot_slots]
                                           int* unordered, int samples, int slots, int segment_samples, int rows,
                                           int hot_slots) {
    extern __shared__ float4 dynamic_shared[];
    const Sample sample(slots, segment_samples, rows);
    const int lane = threadIdx.x % WARP;
    if (sample.number >= samples) return;
    float* hot = (float*)dynamic_shared + threadIdx.x / WARP * hot_slots;
    for (int slot = 4 * lane; slot < hot_slots; slot += 4 * WARP) *(float4*)(hot + slot) = make_float4(slot == 0, 0, 0, 0);
    __syncwarp();
    sample.each_entry(indices, [&](int entry, int row) {
        if (location[row] >= hot_slots) unordered[atomicAdd(&cells[sample.cells + row], -1) - 1] = entry;
        else if (!HAS_VALUES) atomicAdd(&hot[location[row]], 1.f);  // exact, so the order doesn't matter
    });
    if (HAS_VALUES)  // each slot belongs to one lane, which adds its values in order
        for (int entry = sample.first; entry < sample.end; ++entry) {
            if (PACKED && indices[entry] == NO_ROW) break;
            const int slot = indices[entry] == NO_ROW ? hot_slots : location[indices[entry]];
            if (slot < hot_slots && slot % WARP == lane) hot[slot] += values[entry];
        }
    __syncwarp();
    for (int part = lane; part < hot_slots / 8; part += WARP) {
        const Pack<float, 8> counts = ((const Pack<float, 8>*)hot)[part];
        matrix[(size_t)sample.number * (hot_slots / 8) + part] = Pack<GRADIENT, 8>::of(counts.at);
    }
}

extern "C" __global__ void order_entries(const int* __restrict__ indices, const float* __restrict__ values,
                                         const int* __restrict__ cells, const int* __restrict__ location,
                                         const int* __restrict__ unordered, int* run_samples, float* run_values,
                                         int samples, int slots, int segment_samples, int rows, int hot_slots) {
    const Sample sample(slots, segment_samples, rows);
    if (sample.number >= samples) return;
    sample.each_entry(indices, [&](int entry, int row) {
        if (location[row] < hot_slots) return;
        const int start = cells[sample.cells + row], end = cells[sample.cells + rows + row];
        int place = start;
        for (int other = start; other < end; ++other) place += unordered[other] < entry;
        run_samples[place] = sample.number;
        if (HAS_VALUES) run_values[place] = values[entry];
    });
}
