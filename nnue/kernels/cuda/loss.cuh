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
__device__ inline float cross_entropy(float weight, float result, Values<float, 1>& loss, Values<float, 1>& draw,
                                      Values<float, 1>& win) {
    Values<float, 1>* logits[] = {&loss, &draw, &win};
    const float top = fmaxf(fmaxf(loss.value[0], draw.value[0]), win.value[0]);
    const float total = top + logf(expf(loss.value[0] - top) + expf(draw.value[0] - top) + expf(win.value[0] - top));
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
