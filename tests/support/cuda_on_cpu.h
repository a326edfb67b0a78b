// Enough of CUDA to run our .cu files on a CPU, so that their logic is tested where there is no GPU.
// Each thread of a block is a coroutine that runs until its next barrier. Launches alternate between running threads
// in rising and falling order, so a result that depends on the order of atomics changes from one to the next.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __shared__ thread_local

struct Dim { unsigned x, y; };
struct alignas(8) int2 { int x, y; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(16) float4 { float x, y, z, w; };
static Dim threadIdx, blockIdx, blockDim, gridDim;
thread_local float4 dynamic_shared[1 << 14];

namespace emulator {
enum State { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };
struct Thread { ucontext_t context; State state; unsigned long long offered; };
static Thread threads[1024];
static ucontext_t scheduler;
static int current;
static std::function<void()> body;

static void pause(State state) { threads[current].state = state, swapcontext(&threads[current].context, &scheduler); }

static bool release(int first, int end, State state) {
    bool any = false;
    for (int t = first; t < end; ++t) if (threads[t].state == state) threads[t].state = READY, any = true;
    return any;
}

static void run_block(bool falling) {
    constexpr size_t STACK = 1 << 17;
    static std::vector<char> stacks;
    const int count = blockDim.x * blockDim.y, warps = (count + 31) / 32;
    stacks.resize(std::max(stacks.size(), count * STACK));
    for (int t = 0; t < count; ++t) {
        if (!threads[t].context.uc_stack.ss_size) getcontext(&threads[t].context);
        threads[t].context.uc_stack = {&stacks[t * STACK], 0, STACK};
        threads[t].state = READY;
        makecontext(&threads[t].context, [] { body(), pause(DONE); }, 0);
    }
    do for (int w = 0; w < warps; ++w) {
        const int first = 32 * (falling ? warps - 1 - w : w), end = std::min(first + 32, count);
        do for (int t = first; t < end; ++t) {
            current = falling ? first + end - 1 - t : t;
            threadIdx = {current % blockDim.x, current / blockDim.x};
            if (threads[current].state == READY) swapcontext(&scheduler, &threads[current].context);
        } while (release(first, end, AT_WARP_BARRIER));
    } while (release(0, count, AT_BLOCK_BARRIER));
}

template <typename... Types, size_t... I> void call(void (*kernel)(Types...), void** values, std::index_sequence<I...>) {
    kernel(*(Types*)values[I]...);
}

template <typename... Types> int launch(void (*kernel)(Types...), void** values, const int* bytes, int count, const Dim* shape) {
    const int expected[] = {sizeof(Types)...};
    if (count != sizeof...(Types) || !std::equal(bytes, bytes + count, expected)) return 1;
    static bool falling;
    falling = !falling, gridDim = shape[0], blockDim = shape[1];
    body = [=] { call(kernel, values, std::index_sequence_for<Types...>{}); };
    for (unsigned b = 0, blocks = gridDim.x * gridDim.y; b < blocks; ++b) {
        const unsigned block = falling ? blocks - 1 - b : b;
        blockIdx = {block % gridDim.x, block / gridDim.x};
        run_block(falling);
    }
    return 0;
}

template <typename Read> auto exchange(unsigned long long value, Read read) {
    threads[current].offered = value;
    pause(AT_WARP_BARRIER);
    const auto result = read(&threads[current / 32 * 32]);
    pause(AT_WARP_BARRIER);
    return result;
}

template <typename To, typename From> To bits_as(From from) {
    To to = {};
    std::memcpy(&to, &from, std::min(sizeof to, sizeof from));
    return to;
}

template <typename Function> unsigned by_halves(unsigned a, unsigned b, Function function) {
    return (function((short)a, (short)b) & 0xffffu) | (unsigned)function((short)(a >> 16), (short)(b >> 16)) << 16;
}
}  // namespace emulator

using std::max, std::min;
inline void __syncthreads() { emulator::pause(emulator::AT_BLOCK_BARRIER); }
inline void __syncwarp() { emulator::pause(emulator::AT_WARP_BARRIER); }
template <typename T> T __shfl_sync(unsigned, T value, int lane) {
    using namespace emulator;
    return bits_as<T>(exchange(bits_as<unsigned long long>(value), [=](Thread* warp) { return warp[lane % 32].offered; }));
}
template <typename T> T __shfl_xor_sync(unsigned mask, T value, int lanes) { return __shfl_sync(mask, value, emulator::current ^ lanes); }
inline unsigned __match_any_sync(unsigned, int value) {
    return emulator::exchange(value, [=](emulator::Thread* warp) {
        unsigned same = 0;
        for (int lane = 0; lane < 32; ++lane) same |= ((int)warp[lane].offered == value) << lane;
        return same;
    });
}
inline unsigned __ballot_sync(unsigned mask, bool vote) { return __match_any_sync(mask, vote) ^ (vote ? 0 : ~0u); }
template <typename T> T atomicAdd(T* at, T value) { return std::exchange(*at, *at + value); }
inline int atomicMax(int* at, int value) { return std::exchange(*at, max(*at, value)); }
template <typename T> T __ldcs(const T* at) { return *at; }
template <typename T> T __ldcg(const T* at) { return *at; }
template <typename T> void __stcs(T* at, T value) { *at = value; }
inline int2 make_int2(int x, int y) { return {x, y}; }
inline int4 make_int4(int x, int y, int z, int w) { return {x, y, z, w}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clzll(long long x) { return __builtin_clzll(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline float __uint_as_float(unsigned x) { return emulator::bits_as<float>(x); }
inline unsigned __float_as_uint(float x) { return emulator::bits_as<unsigned>(x); }
inline int __float2int_rn(float x) { return std::lrint(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline unsigned __vadd2(unsigned a, unsigned b) { return emulator::by_halves(a, b, [](int x, int y) { return x + y; }); }
inline unsigned __vmins2(unsigned a, unsigned b) { return emulator::by_halves(a, b, [](int x, int y) { return min(x, y); }); }
inline unsigned __vmaxs2(unsigned a, unsigned b) { return emulator::by_halves(a, b, [](int x, int y) { return max(x, y); }); }
inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (int k = 0; k < 4; ++k) result |= (((unsigned long long)high << 32 | low) >> 8 * (selector >> 4 * k & 7) & 255) << 8 * k;
    return result;
}
