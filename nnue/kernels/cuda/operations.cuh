// The operations of nnue.model for one position a thread, a tile of positions a block.
// `forward` gives the engine's values. `backward` adds the gradient of the unrounded form to its inputs.

template <typename T, int N> struct Values {
    T value[N];
    float gradient[N];
};

extern __shared__ float4 dynamic_shared[];

template <typename Formula, typename Slopes> struct Elementwise {
    Formula formula;
    Slopes slopes;

    template <int N, typename... T> __device__ auto forward(const Values<T, N>&... in) const {
        Values<decltype(formula(in.value[0]...)), N> out = {};
#pragma unroll
        for (int k = 0; k < N; ++k) out.value[k] = formula(in.value[k]...);
        return out;
    }
    template <typename Out, int N, typename... T> __device__ void backward(const Values<Out, N>& out, Values<T, N>&... in) const {
#pragma unroll
        for (int k = 0; k < N; ++k) {
            const auto by_input = slopes(in.value[k]...);
            int input = 0;
            ((in.gradient[k] += out.gradient[k] * by_input.at[input++]), ...);
        }
    }
};

template <typename Formula, typename Slopes> __device__ Elementwise<Formula, Slopes> elementwise(Formula formula, Slopes slopes) {
    return {formula, slopes};
}

template <int START, int STOP> struct Slice {
    template <typename T, int N> __device__ Values<T, STOP - START> forward(const Values<T, N>& in) const {
        Values<T, STOP - START> out = {};
#pragma unroll
        for (int k = START; k < STOP; ++k) out.value[k - START] = in.value[k];
        return out;
    }
    template <typename T, int N> __device__ void backward(const Values<T, STOP - START>& out, Values<T, N>& in) const {
#pragma unroll
        for (int k = START; k < STOP; ++k) in.gradient[k] += out.gradient[k - START];
    }
};

struct Concatenation {
    template <typename T, int N, int M> __device__ Values<T, N + M> forward(const Values<T, N>& first, const Values<T, M>& second) const {
        Values<T, N + M> out = {};
#pragma unroll
        for (int k = 0; k < N; ++k) out.value[k] = first.value[k];
#pragma unroll
        for (int k = 0; k < M; ++k) out.value[N + k] = second.value[k];
        return out;
    }
    template <typename T, int N, int M>
    __device__ void backward(const Values<T, N + M>& out, Values<T, N>& first, Values<T, M>& second) const {
#pragma unroll
        for (int k = 0; k < N; ++k) first.gradient[k] += out.gradient[k];
#pragma unroll
        for (int k = 0; k < M; ++k) second.gradient[k] += out.gradient[N + k];
    }
};

// Sums over the block's positions: gradient[o] * input[i] * factor to `weight_sums`, and gradient[o] to `bias_sums`.
template <int OUT, int IN, typename T = float>
__device__ void sum_over_tile(const float* gradient, float* bias_sums, const T* input = nullptr, float factor = 0,
                              float* weight_sums = nullptr) {
    constexpr int STRIDE = TILE + 4;  // neighbouring rows start in different banks
    float* staged = (float*)dynamic_shared;  // [OUT + IN + 1, STRIDE]
    __syncthreads();
#pragma unroll
    for (int o = 0; o < OUT; ++o) staged[o * STRIDE + threadIdx.x] = gradient[o];
#pragma unroll
    for (int i = 0; i <= IN; ++i) staged[(OUT + i) * STRIDE + threadIdx.x] = i < IN ? input[i] * factor : 1;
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

// The first dense layer, whose product with its weights comes from first_layer.cu. `formula` takes that product and
// the bias, and `slope` is its derivative by the former.
template <typename Bias, typename Formula> struct FirstDense {
    const Bias* bias;
    float* bias_sums;
    Formula formula;
    float slope;

    template <typename Sum, int OUT> __device__ auto forward(const Values<Sum, OUT>& products) const {
        Values<decltype(formula(0, 0)), OUT> out = {};
#pragma unroll
        for (int o = 0; o < OUT; ++o) out.value[o] = formula(products.value[o], bias[o]);
        return out;
    }
    template <typename Out, typename Sum, int OUT>
    __device__ void backward(const Values<Out, OUT>& out, Values<Sum, OUT>& products) const {
#pragma unroll
        for (int o = 0; o < OUT; ++o) products.gradient[o] = out.gradient[o] * slope;
        sum_over_tile<OUT, 0>(out.gradient, bias_sums);
    }
};

template <typename Bias, typename Formula>
__device__ FirstDense<Bias, Formula> first_dense(const Bias* bias, float* bias_sums, Formula formula, float slope) {
    return {bias, bias_sums, formula, slope};
}

template <int OUT, typename Sum, typename Weight, typename Rest> struct Dense {
    const Weight* weight;
    float* weight_sums;
    Rest rest;  // a FirstDense

    template <typename T> __device__ const T* stage_weights(int count, T factor) const {
        __syncthreads();
#pragma unroll 8
        for (int k = threadIdx.x; k < count; k += TILE) ((T*)dynamic_shared)[k] = weight[k] * factor;
        __syncthreads();
        return (const T*)dynamic_shared;
    }
    template <typename In, int IN> __device__ auto forward(const Values<In, IN>& in) const {
        const Sum* weights = stage_weights<Sum>(OUT * IN, 1);
        Values<Sum, OUT> products = {};
#pragma unroll
        for (int o = 0; o < OUT; ++o)
#pragma unroll
            for (int i = 0; i < IN; ++i) products.value[o] += weights[o * IN + i] * in.value[i];
        return rest.forward(products);
    }
    template <typename Out, typename In, int IN> __device__ void backward(const Values<Out, OUT>& out, Values<In, IN>& in) const {
        sum_over_tile<OUT, IN>(out.gradient, rest.bias_sums, in.value, rest.slope, weight_sums);
        const float* weights = stage_weights<float>(OUT * IN, rest.slope);
#pragma unroll
        for (int o = 0; o < OUT; ++o)
#pragma unroll
            for (int i = 0; i < IN; ++i) in.gradient[i] += weights[o * IN + i] * out.gradient[o];
    }
};

template <int OUT, typename Sum, typename Weight, typename Bias, typename Formula>
__device__ Dense<OUT, Sum, Weight, FirstDense<Bias, Formula>>
dense(const Weight* weight, const Bias* bias, float* weight_sums, float* bias_sums, Formula formula, float slope) {
    return {weight, weight_sums, {bias, bias_sums, formula, slope}};
}
