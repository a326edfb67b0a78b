// Everything above the first dense layer's product, forward and backward, with the PSQT term and the loss.
// A block takes a tile, a thread a position. Options: TILE, GRADIENT.
//
// generated.cuh defines the net: OUTPUTS, BUCKETS, HAS_PSQT, UNITS_PER_RAW, SUMS (floats that a tile writes; the loss
// is the first), the loss's constants, FirstSum, TENSORS (parameters), the calls FORWARD and BACKWARD, from `products`
// to `positional` and back, and for a softmax head LOGITS, their addresses.
#include "common.cuh"
#include "tiles.cuh"
#include "formulas.h"
#include "generated.cuh"
#include "operations.cuh"
#include "loss.cuh"

extern "C" __global__ void __launch_bounds__(TILE)
upper_layers(const Pack<FirstSum, OUTPUTS>* __restrict__ first_products,  // [positions]
             const int* __restrict__ psqt_sums,                      // [2, positions, BUCKETS]
             const float* __restrict__ targets,                      // [5, positions]: nnue.training.loss.Targets
             const long long* __restrict__ order, const int* __restrict__ starts,
             int2* raw_outputs,                        // [positions]: psqt, positional
             Pack<float, OUTPUTS>* product_gradient,   // [positions]
             Pack<GRADIENT, 8>* psqt_gradient,         // [2, positions, gradient_stride]
             float* partials,                          // [tiles, SUMS]
             Pack<float, 3>* logits,                   // [positions], or null
             const float* __restrict__ given_slope,    // [positions], in place of the built-in loss's; or null
             const Pack<float, 3>* __restrict__ given_logit_slopes,  // likewise
             int positions, int gradient_stride, TENSORS) {
    const Tile tile = find_tile(starts, BUCKETS, blockIdx.x);
    if (!tile.count) return;
    const bool real = threadIdx.x < tile.count;  // the others repeat a position, with no weight
    const size_t position = order[tile.first + (real ? threadIdx.x : 0)];
    const int bucket = tile.bucket;
    float* sums = partials + (size_t)blockIdx.x * SUMS;

    Values<FirstSum, OUTPUTS> products = {};
    const Pack<FirstSum, OUTPUTS> loaded = first_products[position];
#pragma unroll
    for (int n = 0; n < OUTPUTS; ++n) products.value[n] = loaded.at[n];
    const int psqt = HAS_PSQT ? (psqt_sums[position * BUCKETS + bucket] - psqt_sums[(positions + position) * BUCKETS + bucket]) / 2 : 0;

    FORWARD

    const float prediction = ((float)psqt + positional.value[0]) * UNITS_PER_RAW;
    const float weight = real ? targets[positions + position] : 0.f;
    const WithSlope loss = position_loss(prediction, targets[position], targets[2 * positions + position]);
    float weighted_loss = weight * loss.value;
    const float slope = given_slope ? (real ? given_slope[position] : 0.f) : weight * loss.slope * UNITS_PER_RAW;
#ifdef LOGITS
    Values<float, 1>* outcomes[] = {LOGITS};
    if (!given_slope) weighted_loss += cross_entropy(weight * CROSS_ENTROPY, targets[3 * positions + position], outcomes);
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        if (real && logits) logits[position].at[k] = outcomes[k]->value[0];
        if (real && given_slope) outcomes[k]->gradient[0] += given_logit_slopes[position].at[k];
    }
#endif
    if (real) raw_outputs[position] = make_int2(psqt, positional.value[0]);
    sum_over_tile<1, 0>(&weighted_loss, sums);
    positional.gradient[0] = slope;

    BACKWARD

    if (!real) return;
    product_gradient[position] = Pack<float, OUTPUTS>::of(products.gradient);
    for (int side = 0; HAS_PSQT && side < 2; ++side)
        for (int first = 0; first < BUCKETS; first += 8) {
            float columns[8];
#pragma unroll
            for (int k = 0; k < 8; ++k) columns[k] = first + k == bucket ? (0.5f - side) * slope : 0.f;
            psqt_gradient[((size_t)side * positions + position) * gradient_stride + first / 8] = Pack<GRADIENT, 8>::of(columns);
        }
}
