// The sparse layer's forward pass: for each sample, the bias plus its rows of the table.
// Options: WEIGHT, VECTOR, HAS_VALUES, PACKED if padding only comes last, and for the feature transformer CLAMPED,
// the type of its results.
#include "common.cuh"

#ifdef CLAMPED
// int16 sums, two to a word, which wrap as the engine's do and leave clamped.
using Row = Pack<unsigned, VECTOR / 2>;
using Result = Pack<CLAMPED, VECTOR>;

__device__ void add(Row& sum, const Row& row, float) {
#pragma unroll
    for (int k = 0; k < VECTOR / 2; ++k) sum.at[k] = __vadd2(sum.at[k], row.at[k]);
}

__device__ Result finish(Row sum, int ceiling) {
    Result result;
#pragma unroll
    for (int k = 0; k < VECTOR / 2; ++k) {
        const unsigned two = __vmins2(__vmaxs2(sum.at[k], 0), ceiling * 0x10001);
        result.at[2 * k] = two, result.at[2 * k + 1] = two >> 16;
    }
    return result;
}
#else
using Row = Pack<WEIGHT, VECTOR>;
using Result = Row;

__device__ void add(Row& sum, const Row& row, float value) {
#pragma unroll
    for (int k = 0; k < VECTOR; ++k) sum.at[k] += HAS_VALUES ? (WEIGHT)(value * row.at[k]) : row.at[k];
}

__device__ Result finish(Row sum, int) { return sum; }
#endif

// blockIdx.y is a tile of columns. The grid finishes one before the next, so a tile's frequent rows stay in L1 and
// its others in L2.
extern "C" __global__ void sum_rows(const Row* __restrict__ table,               // [rows, columns]
                                    const Pack<int, 4>* __restrict__ indices,    // [samples, quads]
                                    const Pack<float, 4>* __restrict__ values,   // [samples, quads]
                                    const Row* __restrict__ bias,                // [columns], or null
                                    Result* results,                             // [samples, columns]
                                    int samples, int quads, int columns, int ceiling) {
    const size_t sample = (size_t)blockIdx.x * blockDim.y + threadIdx.y;
    const int column = blockIdx.y * blockDim.x + threadIdx.x;
    if (sample >= samples || column >= columns) return;
    Row sum = {};
    if (bias) sum = bias[column];
    table += column;
    for (int quad = 0; quad < quads; ++quad) {
        const Pack<int, 4> index = indices[sample * quads + quad];
        if (PACKED && index.at[0] == NO_ROW) break;
        Pack<float, 4> value = {};
        if (HAS_VALUES) value = values[sample * quads + quad];
        Row rows[4] = {};
#pragma unroll
        for (int k = 0; k < 4; ++k)
            if (index.at[k] != NO_ROW) rows[k] = table[(size_t)(unsigned)index.at[k] * (unsigned)columns];
#pragma unroll
        for (int k = 0; k < 4; ++k) add(sum, rows[k], index.at[k] == NO_ROW ? 0.f : value.at[k]);
    }
    results[sample * columns + column] = finish(sum, ceiling);
}
