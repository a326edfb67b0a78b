// Prepares the sparse layer's backward pass from the indices alone.
//
// The most frequent ("hot") rows become columns of a dense matrix, for a tensor-core product. Every other row gets
// its entries as one run, in the order of their samples. Atomics decide where a run lies, but never what is in it nor
// in which order, so the sums don't vary. To put a run in order cheaply, samples are cut into segments, and an entry
// is ranked only among those of its cell: the same row in the same segment.
//
// The kernels run in the order they stand here. Options: GRADIENT, HAS_VALUES.
#include "common.cuh"
#include "tally.cuh"

// Eight classes to each power of two, the longest runs in class 0.
__device__ int size_class(int entries) { return SIZE_CLASSES - 1 - ((__float_as_uint((float)entries) >> 20) - 127 * 8); }

extern "C" __global__ void count_entries(const int* __restrict__ indices,
                                         int* cells,     // [segments + 1, rows], zeros
                                         int* arrivals,  // [entries]: each one's place in its cell
                                         int entries, int segment_entries, int rows) {
    const size_t entry = thread_index();
    if (entry >= entries || indices[entry] == NO_ROW) return;
    arrivals[entry] = atomicAdd(&cells[(size_t)((int)entry / segment_entries) * rows + indices[entry]], 1);
}

// Turns the cells' counts into their starts. The extra segment gets each run's end.
extern "C" __global__ void place_runs(int* cells, Tally* tally, int* location, int segments, int rows) {
    const size_t row = thread_index();
    if (row >= rows) return;
    int length = 0;
    for (int segment = 0; segment < segments; ++segment) length += cells[(size_t)segment * rows + row];
    location[row] = length ? atomicAdd(&tally->rows_in_class[size_class(length)], 1) : NO_ROW;
    if (!length) return;
    int start = atomicAdd(&tally->entries, length);
    for (int segment = 0; segment <= segments; ++segment) {
        const int count = cells[(size_t)segment * rows + row];
        cells[(size_t)segment * rows + row] = start;
        start += count;
    }
}

// Lists the rows from the longest run to the shortest. Whole classes are hot while they fit: slot 0 is the bias's.
extern "C" __global__ void order_rows(const int* __restrict__ cells, Tally* tally, int* location,
                                      int4* runs,  // start, end, row
                                      int segments, int rows, int hot_slots) {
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
    if (row >= rows || location[row] == NO_ROW) return;
    const int start = cells[row], end = cells[(size_t)segments * rows + row];
    const int place = through[size_class(end - start)] - 1 - location[row];
    runs[place] = make_int4(start, end, row, 0);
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

// A warp a sample: hot entries go to its row of the matrix, the others to their cells.
extern "C" __global__ void scatter_entries(const int* __restrict__ indices, const float* __restrict__ values,
                                           const int* __restrict__ cells, const int* __restrict__ arrivals,
                                           const int* __restrict__ location,
                                           Pack<GRADIENT, 8>* matrix,  // [samples, hot_slots]
                                           int* unordered, int samples, int slots, int segment_entries, int rows,
                                           int hot_slots) {
    extern __shared__ float4 dynamic_shared[];
    const int sample = thread_index() / WARP, lane = threadIdx.x % WARP;
    if (sample >= samples) return;
    float* hot = (float*)dynamic_shared + threadIdx.x / WARP * hot_slots;
    for (int slot = lane; slot < hot_slots; slot += WARP) hot[slot] = slot == 0;
    __syncwarp();
    const int first = sample * slots;
    const int* cell_starts = cells + (size_t)(first / segment_entries) * rows;
    for (int entry = first + lane; entry < first + slots; entry += WARP) {
        const int row = indices[entry];
        if (row == NO_ROW) continue;
        if (location[row] >= hot_slots) unordered[cell_starts[row] + arrivals[entry]] = entry;
        else if (!HAS_VALUES) atomicAdd(&hot[location[row]], 1.f);  // exact, so the order doesn't matter
    }
    if (HAS_VALUES)  // each slot belongs to one lane, which adds its values in order
        for (int entry = first; entry < first + slots; ++entry) {
            const int slot = indices[entry] == NO_ROW ? hot_slots : location[indices[entry]];
            if (slot < hot_slots && slot % WARP == lane) hot[slot] += values[entry];
        }
    __syncwarp();
    for (int part = lane; part < hot_slots / 8; part += WARP) {
        const Pack<float, 8> counts = ((const Pack<float, 8>*)hot)[part];
        matrix[(size_t)sample * (hot_slots / 8) + part] = Pack<GRADIENT, 8>::of(counts.at);
    }
}

extern "C" __global__ void order_entries(const int* __restrict__ indices, const float* __restrict__ values,
                                         const int* __restrict__ cells, const int* __restrict__ location,
                                         const int* __restrict__ unordered, int* run_samples, float* run_values,
                                         int entries, int slots, int segment_entries, int rows, int hot_slots) {
    if (thread_index() >= entries) return;
    const int entry = thread_index(), row = indices[entry];
    if (row == NO_ROW || location[row] < hot_slots) return;
    const int* cell = cells + (size_t)(entry / segment_entries) * rows + row;
    int place = cell[0];
    for (int other = cell[0]; other < cell[rows]; ++other) place += unordered[other] < entry;
    run_samples[place] = entry / slots;
    if (HAS_VALUES) run_values[place] = values[entry];
}
