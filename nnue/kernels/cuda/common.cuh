// What every kernel uses. NVRTC has no standard headers, so the few types needed are spelled out here.

using Int8 = signed char;
using Byte = unsigned char;
using Int64 = long long;

constexpr int WARP = 32, BLOCK = 256;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int NO_ROW = -1;

__device__ inline size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

struct Bf16 {};  // names the type only: two of them are handled as one 32-bit word

// The largest load, up to 16 bytes, that divides a size.
template <int BYTES> constexpr int ALIGNMENT = BYTES % 16 ? BYTES & -BYTES : 16;

// N elements that move in as few loads or stores as can be.
template <typename T, int N> struct alignas(ALIGNMENT<sizeof(T) * N>) Pack {
    T at[N];

    __device__ float get(int k) const { return at[k]; }
    __device__ static Pack of(const float* values) {
        Pack pack;
#pragma unroll
        for (int k = 0; k < N; ++k) pack.at[k] = values[k];
        return pack;
    }
};

template <int N> struct alignas(2 * N) Pack<Bf16, N> {
    unsigned pairs[N / 2];

    __device__ float get(int k) const { return __uint_as_float(k % 2 ? pairs[k / 2] & 0xffff0000u : pairs[k / 2] << 16); }
    __device__ static Pack of(const float* values) {  // to nearest, halves away from zero
        Pack pack;
#pragma unroll
        for (int k = 0; k < N / 2; ++k)
            pack.pairs[k] = __byte_perm(__float_as_uint(values[2 * k]) + 0x8000,
                                        __float_as_uint(values[2 * k + 1]) + 0x8000, 0x7632);
        return pack;
    }
};

template <> struct Pack<Bf16, 1> {
    unsigned short bits;

    __device__ float get(int) const { return __uint_as_float((unsigned)bits << 16); }
    __device__ static Pack of(const float* values) { return {(unsigned short)(__float_as_uint(*values) + 0x8000 >> 16)}; }
};

template <int N> __device__ inline void add(Pack<float, N>& sum, const Pack<float, N>& values) {
#pragma unroll
    for (int k = 0; k < N; ++k) sum.at[k] += values.at[k];
}

// The sum over threadIdx.y, for the threads where that is 0.
template <int N> __device__ inline Pack<float, N> sum_over_y(Pack<float, N> sum) {
    __shared__ Pack<float, N> partial[BLOCK];
    partial[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    for (int other = 1; threadIdx.y == 0 && other < blockDim.y; ++other) add(sum, partial[other * blockDim.x + threadIdx.x]);
    return sum;
}
