// The operations of nnue.model.operations for one position a thread, a tile of positions a block.
// `forward` gives the engine's integers. `backward` adds the gradient of the unrounded form to its inputs.

template <int N> struct Values {
    int value[N];
    float gradient[N];
};

extern __shared__ float4 dynamic_shared[];

template <typename Function> struct Elementwise {
    template <int N> __device__ Values<N> forward(const Values<N>& in) const {
        Values<N> out = {};
#pragma unroll
        for (int k = 0; k < N; ++k) out.value[k] = Function::integer(in.value[k]);
        return out;
    }
    template <int N> __device__ void backward(const Values<N>& out, Values<N>& in) const {
#pragma unroll
        for (int k = 0; k < N; ++k) in.gradient[k] += out.gradient[k] * Function::slope(in.value[k]);
    }
};

template <int SHIFT> struct Clipped : Elementwise<Clipped<SHIFT>> {
    __device__ static int integer(int x) { return min(max(x >> SHIFT, 0), 127); }
    __device__ static float slope(int x) { return x > 0 && x < 127 << SHIFT ? 1.f / (1 << SHIFT) : 0.f; }
};

template <int SHIFT> struct Squared : Elementwise<Squared<SHIFT>> {
    __device__ static int integer(int x) { return min((long long)x * x >> 2 * SHIFT + 7, 127ll); }
    __device__ static float slope(int x) { return integer(x) < 127 ? x * (2.f / (1 << 2 * SHIFT + 7)) : 0.f; }
};

template <int NUMERATOR, int DENOMINATOR> struct Rescaled : Elementwise<Rescaled<NUMERATOR, DENOMINATOR>> {
    __device__ static int integer(int x) { return (long long)x * NUMERATOR / DENOMINATOR; }
    __device__ static float slope(int) { return (float)NUMERATOR / DENOMINATOR; }
};

template <int START, int STOP> struct Slice {
    template <int N> __device__ Values<STOP - START> forward(const Values<N>& in) const {
        Values<STOP - START> out = {};
#pragma unroll
        for (int k = START; k < STOP; ++k) out.value[k - START] = in.value[k];
        return out;
    }
    template <int N> __device__ void backward(const Values<STOP - START>& out, Values<N>& in) const {
#pragma unroll
        for (int k = START; k < STOP; ++k) in.gradient[k] += out.gradient[k - START];
    }
};

struct Concatenation {
    template <int N, int M> __device__ Values<N + M> forward(const Values<N>& first, const Values<M>& second) const {
        Values<N + M> out = {};
#pragma unroll
        for (int k = 0; k < N; ++k) out.value[k] = first.value[k];
#pragma unroll
        for (int k = 0; k < M; ++k) out.value[N + k] = second.value[k];
        return out;
    }
    template <int N, int M> __device__ void backward(const Values<N + M>& out, Values<N>& first, Values<M>& second) const {
#pragma unroll
        for (int k = 0; k < N; ++k) first.gradient[k] += out.gradient[k];
#pragma unroll
        for (int k = 0; k < M; ++k) second.gradient[k] += out.gradient[N + k];
    }
};

struct Sum {
    template <int N> __device__ Values<N> forward(const Values<N>& first, const Values<N>& second) const {
        Values<N> out = {};
#pragma unroll
        for (int k = 0; k < N; ++k) out.value[k] = first.value[k] + second.value[k];
        return out;
    }
    template <int N> __device__ void backward(const Values<N>& out, Values<N>& first, Values<N>& second) const {
#pragma unroll
        for (int k = 0; k < N; ++k) first.gradient[k] += out.gradient[k], second.gradient[k] += out.gradient[k];
    }
};

// Sums over the block's positions: gradient[o] * input[i] to `weight_sums`, and gradient[o] alone to `bias_sums`.
template <int OUT, int IN>
__device__ void sum_over_tile(const float* gradient, const int* input, float* weight_sums, float* bias_sums) {
    constexpr int STRIDE = TILE + 4;  // neighbouring rows start in different banks
    float* staged = (float*)dynamic_shared;  // [OUT + IN + 1, STRIDE]
    __syncthreads();
#pragma unroll
    for (int o = 0; o < OUT; ++o) staged[o * STRIDE + threadIdx.x] = gradient[o];
#pragma unroll
    for (int i = 0; i <= IN; ++i) staged[(OUT + i) * STRIDE + threadIdx.x] = i < IN ? input[i] : 1;
    __syncthreads();
    constexpr int ROWS = OUT % 4 ? 1 : 4;  // outputs to a thread, which share the loads of an input
    for (int element = threadIdx.x; element < OUT / ROWS * (IN + 1); element += TILE) {
        const int o = element / (IN + 1) * ROWS, i = element % (IN + 1);
        float sums[ROWS] = {};
#pragma unroll 4
        for (int p = 0; p < TILE; p += 4) {
            const float4 x = *(const float4*)(staged + (OUT + i) * STRIDE + p);
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                const float4 g = *(const float4*)(staged + (o + r) * STRIDE + p);
                sums[r] += g.x * x.x + g.y * x.y + g.z * x.z + g.w * x.w;
            }
        }
#pragma unroll
        for (int r = 0; r < ROWS; ++r) (i < IN ? weight_sums[(o + r) * IN + i] : bias_sums[o + r]) = sums[r];
    }
}

// The first dense layer, whose product with its weights comes from first_layer.cu.
template <int OUT> struct FirstDense {
    const int* bias;
    float* bias_sums;

    __device__ Values<OUT> forward(Values<OUT> products) const {
#pragma unroll
        for (int o = 0; o < OUT; ++o) products.value[o] += bias[o];
        return products;
    }
    __device__ void backward(const Values<OUT>& out, Values<OUT>& products) const {
        products = out;
        sum_over_tile<OUT, 0>(out.gradient, nullptr, nullptr, bias_sums);
    }
};

// Sums of int8 products are exact in float32 for up to 1,024 inputs.
template <int OUT, int IN> struct Dense {
    const Int8* weight;
    const int* bias;
    float *weight_sums, *bias_sums;

    __device__ const float* stage_weights() const {
        __syncthreads();
#pragma unroll 8
        for (int k = threadIdx.x; k < OUT * IN; k += TILE) ((float*)dynamic_shared)[k] = weight[k];
        __syncthreads();
        return (const float*)dynamic_shared;
    }
    __device__ Values<OUT> forward(const Values<IN>& in) const {
        const float* weights = stage_weights();
        Values<OUT> out = {};
#pragma unroll
        for (int o = 0; o < OUT; ++o) {
            float sum = 0;
#pragma unroll
            for (int i = 0; i < IN; ++i) sum += weights[o * IN + i] * in.value[i];
            out.value[o] = bias[o] + (int)sum;
        }
        return out;
    }
    __device__ void backward(const Values<OUT>& out, Values<IN>& in) const {
        sum_over_tile<OUT, IN>(out.gradient, in.value, weight_sums, bias_sums);
        const float* weights = stage_weights();
#pragma unroll
        for (int o = 0; o < OUT; ++o)
#pragma unroll
            for (int i = 0; i < IN; ++i) in.gradient[i] += weights[o * IN + i] * out.gradient[o];
    }
};
