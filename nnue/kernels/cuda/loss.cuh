// The built-in losses for one position, as in nnue.training.loss. Constants come from generated.cuh.

struct WithSlope {
    float value, slope;
};

// `prediction` is in the engine's internal units, and the slope is with respect to it.
__device__ inline WithSlope position_loss(float prediction, float target, float exponent) {
    const float win = SIGMOID((prediction - IN_OFFSET) / IN_SCALING), loss = SIGMOID((-prediction - IN_OFFSET) / IN_SCALING);
    const float error = 0.5f * (1.f + win - loss) - target;
    const float error_slope = 0.5f * (win * (1.f - win) + loss * (1.f - loss)) / IN_SCALING;
    const float power = powf(fabsf(error), exponent - 1.f) * (error > 0 ? 1.f + ASYMMETRY : 1.f);
    return {power * fabsf(error), error ? exponent * copysignf(power, error) * error_slope : 0.f};
}

// Of the softmax against a result of 0, 0.5 or 1, times `weight`; nothing for any other. Adds its gradient to the logits.
__device__ inline float cross_entropy(float weight, float result, Values<float, 1>* (&logits)[3]) {
    const float loss = logits[0]->value[0], draw = logits[1]->value[0], win = logits[2]->value[0];
    const float top = fmaxf(fmaxf(loss, draw), win);
    const float total = top + logf(expf(loss - top) + expf(draw - top) + expf(win - top));
    float entropy = total;
    weight *= result == 0 || result == 0.5f || result == 1;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        const float happened = 2 * result == k;
        entropy -= happened * logits[k]->value[0];
        logits[k]->gradient[0] += weight * (expf(logits[k]->value[0] - total) - happened);
    }
    return weight * entropy;
}
