// The optimizer, the clip, the factorizer's merge and the rounding, in one pass over a tensor at memory speed.
// A block takes a tile of columns (blockIdx.x) of one group of rows (blockIdx.y). Options: INTEGER, VECTOR.
#include "common.cuh"

using Floats = Pack<float, VECTOR>;

// What is touched once a step passes the caches by, and leaves them to the gradients and the integer table.
__device__ inline Floats load_once(const Floats* from) {
#if VECTOR == 4
    const float4 loaded = __ldcs((const float4*)from);
    return {loaded.x, loaded.y, loaded.z, loaded.w};
#else
    return *from;
#endif
}

__device__ inline void store_once(Floats* to, const Floats& values) {
#if VECTOR == 4
    __stcs((float4*)to, make_float4(values.at[0], values.at[1], values.at[2], values.at[3]));
#else
    *to = values;
#endif
}

struct AdamW {
    float beta1, beta2, epsilon, weight_decay, low, high;
    StepSettings step;

    // Moves one vector of weights, keeping weight + offset within the limits. `plane` is the size of one moment.
    __device__ Floats apply(Floats* weights, Floats* state, size_t plane, const Floats& gradient, const Floats& offset) const {
        Floats weight = load_once(weights), mean = load_once(state), square = load_once(state + plane);
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) {
            const float g = gradient.at[k];
            mean.at[k] += (1.f - beta1) * (g - mean.at[k]);
            square.at[k] += (1.f - beta2) * (g * g - square.at[k]);
            const float variance = square.at[k] * step.second_correction;
            const float deviation = variance * rsqrtf(fmaxf(variance, 1e-36f));
            const float move = __fdividef(mean.at[k] * step.first_correction, deviation + epsilon);
            const float moved = weight.at[k] - step.learning_rate * (move + weight_decay * weight.at[k]);
            weight.at[k] = fminf(fmaxf(moved, low - offset.at[k]), high - offset.at[k]);
        }
        store_once(weights, weight), store_once(state, mean), store_once(state + plane, square);
        return weight;
    }
};

__device__ inline void add(Floats& sum, const Floats& values) {
#pragma unroll
    for (int k = 0; k < VECTOR; ++k) sum.at[k] += values.at[k];
}

extern "C" __global__ void __launch_bounds__(BLOCK)
update(Floats* own, Floats* own_state,        // [rows, columns], [2, rows, columns]
       Floats* shared, Floats* shared_state,  // [shared_rows, columns], [2, shared_rows, columns]
       const int* __restrict__ members, const int* __restrict__ group_starts,
       const Floats* __restrict__ gradients,  // [any, gradient_stride], with respect to the integers
       const int* __restrict__ location,      // [rows] into `gradients`, or null for the row itself
       const StepSettings* __restrict__ settings,
       Pack<INTEGER, VECTOR>* integers,  // [rows, columns]
       int rows, int shared_rows, int columns, int gradient_stride, float scale,
       float beta1, float beta2, float epsilon, float weight_decay, float low, float high) {
    __shared__ Floats partial[BLOCK];
    const AdamW rule = {beta1, beta2, epsilon, weight_decay, low, high, *settings};
    const int column = blockIdx.x * blockDim.x + threadIdx.x, group = blockIdx.y;
    const int first = group_starts[group] + threadIdx.y, end = column < columns ? group_starts[group + 1] : 0;
    const auto gradient_of = [&](int row) {
        const int place = location ? location[row] : row;
        Floats gradient = {};
        if (place != NO_ROW) gradient = gradients[(size_t)place * gradient_stride + column];
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) gradient.at[k] *= scale;
        return gradient;
    };

    Floats offset = {};
    if (group < shared_rows) {  // the shared row's gradient is the sum of its members'
        Floats sum = {};
#pragma unroll 4
        for (int member = first; member < end; member += blockDim.y) add(sum, gradient_of(members[member]));
        partial[threadIdx.y * blockDim.x + threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.y == 0 && column < columns) {
            for (int other = 1; other < blockDim.y; ++other) add(sum, partial[other * blockDim.x + threadIdx.x]);
            const size_t at = (size_t)group * columns + column;
            partial[threadIdx.x] = rule.apply(shared + at, shared_state + at, (size_t)shared_rows * columns, sum, offset);
        }
        __syncthreads();
        offset = partial[threadIdx.x];
    }
    for (int member = first; member < end; member += blockDim.y) {
        const int row = members[member];
        const size_t at = (size_t)row * columns + column;
        const Floats weight = rule.apply(own + at, own_state + at, (size_t)rows * columns, gradient_of(row), offset);
        Pack<INTEGER, VECTOR> rounded;
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) rounded.at[k] = __float2int_rn((weight.at[k] + offset.at[k]) * scale);
        integers[at] = rounded;
    }
}
