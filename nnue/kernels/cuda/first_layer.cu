// The first dense layer, fused with the activation before it, so that its wide inputs never reach memory.
// Its inputs are the side to move's, then the other side's. Gradients are with respect to the integers.
// Options: WIDTH, OUTPUTS, the activation's CEILING, PRODUCT and SHIFT, the types CLAMPED, WEIGHT, SUM and GRADIENT,
// TILE, and the inputs to a thread: VECTOR forward and COLUMNS backward.
#include "common.cuh"
#include "tiles.cuh"

constexpr bool SQUARE = PRODUCT == 1, PAIRWISE = PRODUCT == 2;  // as in nnue.kernels.shapes
constexpr int SIDE_INPUTS = PAIRWISE ? WIDTH / 2 : WIDTH, INPUTS = 2 * SIDE_INPUTS;
constexpr int PARTNER = PAIRWISE ? WIDTH / 2 : 0;  // from a column to the one it is multiplied by
constexpr int LANES = 8;                           // threads to a position in the forward pass
constexpr int GROUP = COLUMNS > 4 ? 4 : 8;         // positions loaded at once in the backward pass

__device__ constexpr int activate(int a, int b) { return (SQUARE || PAIRWISE ? a * b : a) >> SHIFT; }

// N clamped values. They stay packed in words, as each would otherwise take a register.
template <int N, bool = sizeof(CLAMPED) * N >= 4> struct Clamped {
    Pack<unsigned, sizeof(CLAMPED) * N / 4> words;

    __device__ int get(int k) const {
        return sizeof(CLAMPED) == 1 ? __byte_perm(words.at[k / 4], 0, 0x4440 + k % 4) : words.at[k / 2] >> 16 * (k % 2) & 0xffff;
    }
};

template <int N> struct Clamped<N, false> {
    Pack<CLAMPED, N> values;

    __device__ int get(int k) const { return values.at[k]; }
};

__device__ inline Clamped<VECTOR> load_past_l1(const CLAMPED* at) {  // L1 is for the weights
    Clamped<VECTOR> loaded;
    if constexpr (sizeof loaded == 16) *(int4*)&loaded = __ldcg((const int4*)at);
    else loaded = *(const Clamped<VECTOR>*)at;
    return loaded;
}

extern "C" __global__ void first_layer_forward(const CLAMPED* __restrict__ clamped,  // [2, positions, WIDTH]
                                               const WEIGHT* __restrict__ weight,    // [buckets, OUTPUTS, INPUTS]
                                               const long long* __restrict__ bucket,
                                               const long long* __restrict__ order,
                                               SUM* products,  // [positions, OUTPUTS]
                                               int positions) {
    constexpr bool BY_FOURS = sizeof(WEIGHT) == 1 && VECTOR % 4 == 0 && activate(CEILING, CEILING) <= 127;
    const int place = thread_index() / LANES, lane = threadIdx.x % LANES;
    const int position = order[min(place, positions - 1)];
    weight += bucket[position] * OUTPUTS * INPUTS;
    SUM sums[OUTPUTS] = {};
#pragma unroll 2
    for (int input = VECTOR * lane; input < INPUTS; input += VECTOR * LANES) {
        const CLAMPED* at = clamped + ((size_t)(input / SIDE_INPUTS) * positions + position) * WIDTH + input % SIDE_INPUTS;
        const Clamped<VECTOR> a = load_past_l1(at), b = PAIRWISE ? load_past_l1(at + PARTNER) : a;
        if constexpr (BY_FOURS) {
            constexpr int WORDS = (VECTOR + 3) / 4;
            int inputs[WORDS] = {};
#pragma unroll
            for (int k = 0; k < VECTOR; ++k) inputs[k / 4] += activate(a.get(k), b.get(k)) << 8 * (k % 4);
#pragma unroll
            for (int n = 0; n < OUTPUTS; ++n) {
                const auto weights = *(const Pack<int, WORDS>*)(weight + n * INPUTS + input);
#pragma unroll
                for (int k = 0; k < WORDS; ++k) sums[n] = __dp4a(inputs[k], weights.at[k], (int)sums[n]);
            }
        } else {
#pragma unroll
            for (int n = 0; n < OUTPUTS; ++n) {
                const auto weights = *(const Pack<WEIGHT, VECTOR>*)(weight + n * INPUTS + input);
#pragma unroll
                for (int k = 0; k < VECTOR; ++k) sums[n] += weights.at[k] * activate(a.get(k), b.get(k));
            }
        }
    }
#pragma unroll
    for (int n = 0; n < OUTPUTS; ++n) {
#pragma unroll
        for (int step = LANES / 2; step; step /= 2) sums[n] += __shfl_xor_sync(ALL_LANES, sums[n], step);
        if (n % LANES == lane && place < positions) products[(size_t)position * OUTPUTS + n] = sums[n];
    }
}

// A clamped value passes its gradient on only if it lies strictly inside the clamp.
__device__ inline bool is_live(int clamped) { return (unsigned)(clamped - 1) < CEILING - 1; }

// A thread keeps COLUMNS inputs' weights and their gradients in registers, and walks over a tile's positions.
extern "C" __global__ void __launch_bounds__(128)
first_layer_backward(const CLAMPED* __restrict__ clamped, const WEIGHT* __restrict__ weight,
                     const float* __restrict__ product_gradient,  // [positions, OUTPUTS]
                     const long long* __restrict__ order, const int* __restrict__ starts,
                     Pack<GRADIENT, COLUMNS>* gradient,  // [2, positions, gradient_stride]
                     Pack<float, COLUMNS>* partials,     // [tiles, OUTPUTS, INPUTS]
                     int positions, int buckets, int gradient_stride,
                     float penalty) {  // a gradient that every input has besides
    __shared__ int tile_positions[TILE + GROUP];
    __shared__ Pack<float, OUTPUTS> upstream[TILE];
    const Tile tile = find_tile(starts, buckets, blockIdx.x);
    if (!tile.count) return;
    for (int p = threadIdx.x; p < TILE + GROUP; p += blockDim.x) {
        tile_positions[p] = order[tile.first + min(p, tile.count - 1)];
        if (p < tile.count) upstream[p] = ((const Pack<float, OUTPUTS>*)product_gradient)[tile_positions[p]];
        else if (p < TILE) upstream[p] = {};
    }
    __syncthreads();
    const int input = (blockIdx.y * blockDim.x + threadIdx.x) * COLUMNS;
    if (input >= INPUTS) return;
    const size_t side_start = (size_t)(input / SIDE_INPUTS) * positions;
    clamped += side_start * WIDTH + input % SIDE_INPUTS;
    gradient += side_start * gradient_stride + input % SIDE_INPUTS / COLUMNS;

    constexpr float FACTOR = (SQUARE ? 2.f : 1.f) / (1 << SHIFT);
    float weights[OUTPUTS][COLUMNS];
    Pack<float, COLUMNS> weight_sums[OUTPUTS] = {};
#pragma unroll
    for (int n = 0; n < OUTPUTS; ++n) {
        const auto row = *(const Pack<WEIGHT, COLUMNS>*)(weight + ((size_t)tile.bucket * OUTPUTS + n) * INPUTS + input);
#pragma unroll
        for (int k = 0; k < COLUMNS; ++k) weights[n][k] = row.at[k] * FACTOR;
    }
    penalty *= FACTOR;

    // The next group's values are on their way while this one's are used. Places past the end have no gradient.
    struct Group {
        Clamped<COLUMNS> a[GROUP], b[GROUP];
    };
    const auto load = [&](int first) {
        Group group;
#pragma unroll
        for (int slot = 0; slot < GROUP; ++slot) {
            const CLAMPED* at = clamped + (size_t)(unsigned)tile_positions[first + slot] * WIDTH;
            group.a[slot] = *(const Clamped<COLUMNS>*)at, group.b[slot] = *(const Clamped<COLUMNS>*)(at + PARTNER);
        }
        return group;
    };
    Group next = load(0);
#pragma unroll 1
    for (int first = 0; first < tile.count; first += GROUP) {
        const Group group = next;
        next = load(first + GROUP);
#pragma unroll
        for (int slot = 0; slot < GROUP; ++slot) {
            const int p = first + slot;
            const Pack<float, OUTPUTS> above = upstream[p];
            float to_a[COLUMNS], to_b[COLUMNS];
#pragma unroll
            for (int k = 0; k < COLUMNS; ++k) {
                const int left = group.a[slot].get(k), right = group.b[slot].get(k);
                const float value = activate(left, right);
                float below = penalty;
#pragma unroll
                for (int n = 0; n < OUTPUTS; ++n) {
                    below += above.at[n] * weights[n][k];
                    weight_sums[n].at[k] += above.at[n] * value;
                }
                to_a[k] = is_live(left) ? (SQUARE || PAIRWISE ? below * right : below) : 0.f;
                to_b[k] = is_live(right) ? below * left : 0.f;
            }
            Pack<GRADIENT, COLUMNS>* to = gradient + (size_t)(unsigned)tile_positions[p] * (unsigned)gradient_stride;
            if (p < tile.count) to[0] = Pack<GRADIENT, COLUMNS>::of(to_a);
            if (PAIRWISE && p < tile.count) to[PARTNER / COLUMNS] = Pack<GRADIENT, COLUMNS>::of(to_b);
        }
    }
#pragma unroll
    for (int n = 0; n < OUTPUTS; ++n) partials[(((size_t)blockIdx.x * OUTPUTS + n) * INPUTS + input) / COLUMNS] = weight_sums[n];
}
