// The first dense layer, fused with the activation before it, so that its wide inputs never reach memory.
// Its inputs are the side to move's, then the other side's. Gradients are with respect to the integers.
// Options: WIDTH, OUTPUTS, CEILING, PAIRWISE, SHIFT, GRADIENT, TILE and COLUMNS (inputs to a thread).
#include "common.cuh"
#include "tiles.cuh"

constexpr int SIDE_INPUTS = PAIRWISE ? WIDTH / 2 : WIDTH, INPUTS = 2 * SIDE_INPUTS;
constexpr int PARTNER = PAIRWISE ? WIDTH / 2 : 0;  // from a column to the one it is multiplied by
constexpr int LANES = 8;                           // threads to a position in the forward pass
constexpr int GROUP = 8;                           // positions loaded at once in the backward pass

__device__ inline int byte_of(unsigned word, int k) { return __byte_perm(word, 0, 0x4440 + k); }
__device__ inline int activate(int a, int b) { return PAIRWISE ? a * b >> SHIFT : a; }

__device__ inline int activate_four(unsigned a, unsigned b) {
    if (!PAIRWISE) return a;
    int inputs = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) inputs += activate(byte_of(a, k), byte_of(b, k)) << 8 * k;
    return inputs;
}

extern "C" __global__ void first_layer_forward(const unsigned char* __restrict__ clamped,  // [2, positions, WIDTH]
                                               const Int8* __restrict__ weight,            // [buckets, OUTPUTS, INPUTS]
                                               const long long* __restrict__ bucket,
                                               const long long* __restrict__ order,
                                               int* products,  // [positions, OUTPUTS]
                                               int positions) {
    const int place = thread_index() / LANES, lane = threadIdx.x % LANES;
    const int position = order[min(place, positions - 1)];
    weight += bucket[position] * OUTPUTS * INPUTS;
    int sums[OUTPUTS] = {};
#pragma unroll 2
    for (int input = 16 * lane; input < INPUTS; input += 16 * LANES) {
        const unsigned char* at = clamped + ((size_t)(input / SIDE_INPUTS) * positions + position) * WIDTH + input % SIDE_INPUTS;
        const int4 a = __ldcg((const int4*)at), b = __ldcg((const int4*)(at + PARTNER));  // L1 is for the weights
        const int inputs[] = {activate_four(a.x, b.x), activate_four(a.y, b.y), activate_four(a.z, b.z), activate_four(a.w, b.w)};
#pragma unroll
        for (int n = 0; n < OUTPUTS; ++n) {
            const auto weights = *(const Pack<int, 4>*)(weight + n * INPUTS + input);
#pragma unroll
            for (int k = 0; k < 4; ++k) sums[n] = __dp4a(inputs[k], weights.at[k], sums[n]);
        }
    }
#pragma unroll
    for (int n = 0; n < OUTPUTS; ++n) {
#pragma unroll
        for (int step = LANES / 2; step; step /= 2) sums[n] += __shfl_xor_sync(ALL_LANES, sums[n], step);
        if (n % LANES == lane && place < positions) products[(size_t)position * OUTPUTS + n] = sums[n];
    }
}

__device__ inline unsigned load_columns(const unsigned char* at) {
    return COLUMNS == 4 ? *(const unsigned*)at : *(const unsigned short*)at;
}

// A clamped value passes its gradient on only if it lies strictly inside the clamp.
__device__ inline bool is_live(int clamped) { return (unsigned)(clamped - 1) < CEILING - 1; }

// A thread keeps COLUMNS inputs' weights and their gradients in registers, and walks over a tile's positions.
extern "C" __global__ void __launch_bounds__(TILE)
first_layer_backward(const unsigned char* __restrict__ clamped, const Int8* __restrict__ weight,
                     const float* __restrict__ product_gradient,  // [positions, OUTPUTS]
                     const long long* __restrict__ order, const int* __restrict__ starts,
                     Pack<GRADIENT, COLUMNS>* gradient,  // [2, positions, gradient_stride]
                     Pack<float, COLUMNS>* partials,     // [tiles, OUTPUTS, INPUTS]
                     int positions, int buckets, int gradient_stride) {
    __shared__ int tile_positions[TILE + GROUP];
    __shared__ Pack<float, OUTPUTS> upstream[TILE];
    const Tile tile = find_tile(starts, buckets, blockIdx.x);
    if (!tile.count) return;
    for (int p = threadIdx.x; p < TILE + GROUP; p += TILE) {
        tile_positions[p] = order[tile.first + min(p, tile.count - 1)];
        if (p < tile.count) upstream[p] = ((const Pack<float, OUTPUTS>*)product_gradient)[tile_positions[p]];
        else if (p < TILE) upstream[p] = {};
    }
    __syncthreads();
    const int input = (blockIdx.y * TILE + threadIdx.x) * COLUMNS;
    if (input >= INPUTS) return;
    const size_t side_start = (size_t)(input / SIDE_INPUTS) * positions;
    clamped += side_start * WIDTH + input % SIDE_INPUTS;
    gradient += side_start * gradient_stride + input % SIDE_INPUTS / COLUMNS;

    float weights[OUTPUTS][COLUMNS];
    Pack<float, COLUMNS> weight_sums[OUTPUTS] = {};
#pragma unroll
    for (int n = 0; n < OUTPUTS; ++n) {
        const unsigned word = load_columns((const unsigned char*)weight + ((size_t)tile.bucket * OUTPUTS + n) * INPUTS + input);
#pragma unroll
        for (int k = 0; k < COLUMNS; ++k) weights[n][k] = (Int8)(word >> 8 * k) * (1.f / (1 << SHIFT));
    }

    // The next group's bytes are on their way while this one's are used. Places past the end have no gradient.
    struct Group {
        unsigned a[GROUP], b[GROUP];
    };
    const auto load = [&](int first) {
        Group group;
#pragma unroll
        for (int slot = 0; slot < GROUP; ++slot) {
            const unsigned char* at = clamped + (size_t)(unsigned)tile_positions[first + slot] * WIDTH;
            group.a[slot] = load_columns(at), group.b[slot] = load_columns(at + PARTNER);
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
            const unsigned a = group.a[slot], b = group.b[slot];
            const Pack<float, OUTPUTS> above = upstream[p];
            float to_a[COLUMNS], to_b[COLUMNS];
#pragma unroll
            for (int k = 0; k < COLUMNS; ++k) {
                const int left = byte_of(a, k), right = byte_of(b, k);
                const float value = activate(left, right);
                float below = 0;
#pragma unroll
                for (int n = 0; n < OUTPUTS; ++n) {
                    below += above.at[n] * weights[n][k];
                    weight_sums[n].at[k] += above.at[n] * value;
                }
                to_a[k] = is_live(left) ? (PAIRWISE ? below * right : below) : 0.f;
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
