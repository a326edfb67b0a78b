#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) MIN(MAX(x, low), high)
#define SIGMOID(x) (1 / (1 + expf(-(x))))
#define SOFTPLUS(x) (MAX(x, 0) + log1pf(expf(-fabsf(x)))) /* log(1 + exp(x)) */
#define LOG_2 0.693147181f
