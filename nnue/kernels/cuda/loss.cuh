// Stockfish's win-rate loss for one position, as in nnue.training.loss. Constants come from generated.cuh.

struct WithSlope {
    float value, slope;
};

__device__ inline float sigmoid(float x) { return 1.f / (1.f + expf(-x)); }

__device__ inline WithSlope win_rate(float score, float offset, float scaling) {
    const float win = sigmoid((score - offset) / scaling), loss = sigmoid((-score - offset) / scaling);
    return {0.5f * (1.f + win - loss), 0.5f * (win * (1.f - win) + loss * (1.f - loss)) / scaling};
}

// `prediction` is in the engine's internal units, and the slope is with respect to it.
__device__ inline WithSlope position_loss(float prediction, float score, float result, float score_weight) {
    const WithSlope predicted = win_rate(prediction, IN_OFFSET, IN_SCALING);
    const float target = score_weight * win_rate(score, OUT_OFFSET, OUT_SCALING).value + (1.f - score_weight) * result;
    const float error = predicted.value - target, power = powf(fabsf(error), EXPONENT - 1.f);
    return {power * fabsf(error), error ? EXPONENT * copysignf(power, error) * predicted.slope : 0.f};
}
