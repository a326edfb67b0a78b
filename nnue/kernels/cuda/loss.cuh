// Stockfish's win-rate loss for one position, as in nnue.training.loss. Constants come from generated.cuh.

struct WithSlope {
    float value, slope;
};

__device__ inline float sigmoid(float x) { return 1.f / (1.f + expf(-x)); }

// `prediction` is in the engine's internal units, and the slope is with respect to it.
__device__ inline WithSlope position_loss(float prediction, float target, float exponent) {
    const float win = sigmoid((prediction - IN_OFFSET) / IN_SCALING), loss = sigmoid((-prediction - IN_OFFSET) / IN_SCALING);
    const float error = 0.5f * (1.f + win - loss) - target;
    const float error_slope = 0.5f * (win * (1.f - win) + loss * (1.f - loss)) / IN_SCALING;
    const float power = powf(fabsf(error), exponent - 1.f) * (error > 0 ? 1.f + ASYMMETRY : 1.f);
    return {power * fabsf(error), error ? exponent * copysignf(power, error) * error_slope : 0.f};
}
