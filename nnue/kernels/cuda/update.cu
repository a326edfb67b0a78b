// The optimizer, the clip, the factorizer's merge and the rounding, in one pass over a tensor at memory speed.
// A block takes a tile of columns (blockIdx.x) of one group of rows (blockIdx.y).
// Options: RULE, ROWS, STORED, ROUND, VECTOR.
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

constexpr int ADAMW = 0, RANGER_LITE = 1, SCHEDULE_FREE = 2, RANGER = 3, SGD = 4;  // as in nnue.kernels.shapes
constexpr int ALL_ROWS = 0, PRESENT_ROWS = 1, DUE_ROWS = 2;

struct StepSettings {  // the start of nnue.kernels.shapes.StepSettings
    float gradient_scale, decay_scale, learning_rate, first_correction, second_correction, blend, even;
};

struct Moved {
    Floats value;  // what the next forward pass uses
    Floats fast;   // what was kept within the limits, before any blending
};

struct Rule {
    float beta1, beta2, epsilon, low, high;
    StepSettings step;
    const float* history;  // this step's settings, after those of the steps before it
    int history_stride;

    __device__ float clipped(float weight, float offset) const {  // NaN stays
        return weight < low - offset ? low - offset : weight > high - offset ? high - offset : weight;
    }

    // Moves one vector of weights, keeping fast + offset within the limits. `plane` is the size of one state.
    // `missed` steps without a gradient come first.
    __device__ Moved apply(Floats* weights, Floats* state, size_t plane, float decay, const Floats& gradient,
                           const Floats& offset, int missed = 0) const {
        if constexpr (RULE == SGD) {
            Floats moved = load_once(weights);
#pragma unroll
            for (int k = 0; k < VECTOR; ++k)
                moved.at[k] = clipped(moved.at[k] - step.learning_rate * (gradient.at[k] * step.gradient_scale + decay * moved.at[k]), offset.at[k]);
            store_once(weights, moved);
            return {moved, moved};
        }
        constexpr bool ADAM = RULE == ADAMW || RULE == RANGER;
        const bool swapped = RULE == RANGER_LITE && step.even, blends = (RULE == RANGER_LITE || RULE == RANGER) && step.blend;
        Floats *first_at = state + (swapped ? 2 : 0) * plane, *third_at = state + (swapped ? 0 : 2) * plane;
        Floats* slow_at = state + (RULE == RANGER ? 2 : 3) * plane;
        Floats first = load_once(first_at), square = load_once(state + plane), third = {}, slow = {};
        Moved moved = {load_once(weights)};
        if (!ADAM) third = load_once(third_at);
        if (blends) slow = load_once(slow_at);
#pragma unroll 1  // one copy of the arithmetic, so that a step rounds alike whenever it is taken
        for (; missed >= 0; --missed) {
            const StepSettings step = missed ? *(const StepSettings*)(history - missed * history_stride) : this->step;
#pragma unroll
            for (int k = 0; k < VECTOR; ++k) {
                const float g = missed ? 0.f : gradient.at[k] * step.gradient_scale, weight = moved.value.at[k];
                square.at[k] += (1.f - beta2) * (g * g - square.at[k]);
                const float variance = square.at[k] * step.second_correction;
                const float deviation = variance * rsqrtf(fmaxf(variance, 1e-36f)) + epsilon;
                float direction = g, from = first.at[k];
                if (RULE != SCHEDULE_FREE) {
                    first.at[k] += (1.f - (ADAM ? beta1 : beta1 * beta1)) * (g - first.at[k]);
                    const float mean = ADAM ? first.at[k] : (2.f * first.at[k] - third.at[k]) * 0.4472135955f;
                    direction = mean * step.first_correction, from = weight;
                }
                const float to = from - step.learning_rate * (__fdividef(direction, deviation) + decay * step.decay_scale * weight);
                const float fast = clipped(to, offset.at[k]);
                moved.value.at[k] = moved.fast.at[k] = fast;
                if (blends) moved.value.at[k] = slow.at[k] += step.blend * (fast - slow.at[k]);
                if (RULE == SCHEDULE_FREE) {
                    first.at[k] = fast, third.at[k] += step.blend * (fast - third.at[k]);
                    moved.value.at[k] = fast + beta1 * (third.at[k] - fast);
                }
            }
        }
        store_once(weights, moved.value), store_once(first_at, first), store_once(state + plane, square);
        if (RULE == SCHEDULE_FREE) store_once(third_at, third);
        if (blends) store_once(slow_at, slow);
        return moved;
    }

    // For weights that stay, while the shared part that they are added to has moved.
    __device__ Moved keep(Floats* weights, const Floats& offset) const {
        Floats kept = load_once(weights);
        bool changed = false;
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) {
            const float weight = clipped(kept.at[k], offset.at[k]);
            changed |= weight != kept.at[k], kept.at[k] = weight;
        }
        if (changed) store_once(weights, kept);
        return {kept, kept};
    }
};

// One thread's share of a group: a column, and every blockDim.y-th member.
struct Share {
    const int *members, *location;
    const Floats* gradients;
    int stride;
    float scale;
    int column, first, end;

    __device__ Share(const int* members, const int* group_starts, const Floats* gradients, const int* location,
                     int columns, int stride, float scale)
        : members(members), location(location), gradients(gradients), stride(stride), scale(scale),
          column(blockIdx.x * blockDim.x + threadIdx.x), first(group_starts[blockIdx.y] + threadIdx.y),
          end(column < columns ? group_starts[blockIdx.y + 1] : 0) {}

    // With respect to the float weights.
    __device__ Floats gradient_of(int row) const {
        const int place = location ? location[row] : row;
        Floats gradient = {};
        if (place != NO_ROW) gradient = gradients[(size_t)place * stride + column];
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) gradient.at[k] *= scale;
        return gradient;
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK)
update(const int* __restrict__ members, const int* __restrict__ group_starts,
       const Floats* __restrict__ gradients,  // [any, gradient_stride], with respect to the integers
       const int* __restrict__ location,      // [rows] into `gradients`, or null for the row itself
       int shared_rows, int columns, int gradient_stride, float scale,
       Floats* own, Floats* own_state, float own_decay,           // [rows, columns], [planes, rows, columns]
       Floats* shared, Floats* shared_state, float shared_decay,  // likewise, with shared_rows
       const StepSettings* __restrict__ settings,
       Pack<STORED, VECTOR>* integers,  // [rows, columns]
       const int* __restrict__ postponed, const float* __restrict__ history, int history_stride,  // for DUE_ROWS
       int rows, float beta1, float beta2, float epsilon, float low, float high) {
    __shared__ Moved offsets[WARP];
    const Rule rule = {beta1, beta2, epsilon, low, high, *settings, history, history_stride};
    const Share share(members, group_starts, gradients, location, columns, gradient_stride, scale);
    const bool shares = blockIdx.y < shared_rows;
    Moved offset = {};
    if (shares) {  // the shared row's gradient is the sum of its members'
        Floats sum = {};
#pragma unroll 4
        for (int member = share.first; member < share.end; member += blockDim.y) add(sum, share.gradient_of(members[member]));
        sum = sum_over_y(sum);
        const size_t at = (size_t)blockIdx.y * columns + share.column, plane = (size_t)shared_rows * columns;
        if (threadIdx.y == 0 && share.column < columns)
            offsets[threadIdx.x] = rule.apply(shared + at, shared_state + at, plane, shared_decay, sum, {});
        __syncthreads();
        offset = offsets[threadIdx.x];
    }
    for (int member = share.first; member < share.end; member += blockDim.y) {
        const int row = members[member], missed = ROWS == DUE_ROWS ? postponed[row] : 0;
        const bool stays = ROWS == PRESENT_ROWS && location[row] == NO_ROW;
        if (missed == NO_ROW || (stays && !shares)) continue;
        const size_t at = (size_t)row * columns + share.column, plane = (size_t)rows * columns;
        const Moved moved = stays ? rule.keep(own + at, offset.fast)
                                  : rule.apply(own + at, own_state + at, plane, own_decay, share.gradient_of(row), offset.fast, missed);
        Pack<STORED, VECTOR> rounded;
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) rounded.at[k] = ROUND((moved.value.at[k] + offset.value.at[k]) * scale);
        integers[at] = rounded;
    }
}

// Each block's part of the squared norm of the two parameters' gradient.
extern "C" __global__ void __launch_bounds__(BLOCK)
gradient_squares(const int* __restrict__ members, const int* __restrict__ group_starts,
                 const Floats* __restrict__ gradients, const int* __restrict__ location,
                 int shared_rows, int columns, int gradient_stride, float scale,
                 float* squares) {  // [gridDim.y, gridDim.x]
    __shared__ float by_thread[BLOCK];
    const Share share(members, group_starts, gradients, location, columns, gradient_stride, scale);
    float total = 0;
    const auto add_squares = [&](const Floats& gradient) {
#pragma unroll
        for (int k = 0; k < VECTOR; ++k) total += gradient.at[k] * gradient.at[k];
    };
    Floats sum = {};
#pragma unroll 4
    for (int member = share.first; member < share.end; member += blockDim.y) {
        const Floats gradient = share.gradient_of(members[member]);
        add(sum, gradient), add_squares(gradient);
    }
    if (blockIdx.y < shared_rows) {
        sum = sum_over_y(sum);
        if (threadIdx.y == 0) add_squares(sum);
    }
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    by_thread[thread] = total;
    __syncthreads();
    if (thread >= WARP) return;
    for (int other = thread + WARP; other < blockDim.x * blockDim.y; other += WARP) total += by_thread[other];
    for (int step = WARP / 2; step; step /= 2) total += __shfl_xor_sync(ALL_LANES, total, step);
    if (thread == 0) squares[blockIdx.y * gridDim.x + blockIdx.x] = total;
}
