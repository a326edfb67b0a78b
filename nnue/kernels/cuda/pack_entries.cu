// Turns a caller's indices, which nobody has checked, into lists that the other kernels can trust.
// Options: INDEX, HAS_VALUES.
#include "common.cuh"

// A warp takes a sample, and moves its entries to the front in their order. An index out of range is left out.
extern "C" __global__ void pack_entries(const INDEX* __restrict__ indices, const float* __restrict__ values,  // [samples, slots]
                                        int* packed, float* packed_values,  // [samples, packed_slots]
                                        int* any_out_of_range,              // zero
                                        int samples, int slots, int packed_slots, int rows) {
    const size_t sample = thread_index() / WARP;
    if (sample >= samples) return;
    const int lane = threadIdx.x % WARP;
    size_t end = sample * packed_slots;
    for (int first = 0; first < slots; first += WARP) {
        const size_t entry = sample * slots + first + lane;
        const Int64 index = first + lane < slots ? (Int64)indices[entry] : NO_ROW;
        const bool is_row = 0 <= index && index < rows;
        if (!is_row && index != NO_ROW) *any_out_of_range = 1;
        const unsigned kept = __ballot_sync(ALL_LANES, is_row);
        const size_t place = end + __popc(kept & (1u << lane) - 1);
        if (is_row) packed[place] = index;
        if (is_row && HAS_VALUES) packed_values[place] = values[entry];
        end += __popc(kept);
    }
    for (size_t place = end + lane; place < (sample + 1) * packed_slots; place += WARP) {
        packed[place] = NO_ROW;
        if (HAS_VALUES) packed_values[place] = 0;
    }
}
