// A thread for each learner, with its state in registers and the rows staged through shared memory.
// LEARNER, FEATURES and L2 are defined when this is compiled.

constexpr int THREADS = 128;
constexpr int WIDTH = FEATURES + 1;
constexpr int STAGE = 4096 / WIDTH;

// Gives each row to `learner.step`, and writes the mean of the squares of what it returns.
template <typename Learner>
__device__ void play(const float* rows, int count, const float* values, int learners, float* errors) {
    __shared__ float staged[STAGE * WIDTH];
    const int index = blockIdx.x * THREADS + threadIdx.x;
    Learner learner(values[min(index, learners - 1)]);
    float total = 0;
    for (int first = 0; first < count; first += STAGE) {
        const int steps = min(STAGE, count - first);
        __syncthreads();
        for (int i = threadIdx.x; i < steps * WIDTH; i += THREADS) staged[i] = rows[(size_t)first * WIDTH + i];
        __syncthreads();
        for (int t = 0; t < steps; t++) {
            const float error = learner.step(staged + t * WIDTH);
            total = fmaf(error, error, total);
        }
    }
    if (index < learners) errors[index] = total / count;
}

struct Sgd {
    float w[FEATURES] = {}, lr;
    __device__ Sgd(float lr) : lr(lr) {}

    __device__ float step(const float* row) {
        float sums[4] = {-row[FEATURES]};
#pragma unroll
        for (int j = 0; j < FEATURES; j++) sums[j % 4] = fmaf(w[j], row[j], sums[j % 4]);
        const float error = (sums[0] + sums[1]) + (sums[2] + sums[3]), keep = 1 - lr * (float)L2;
#pragma unroll
        for (int j = 0; j < FEATURES; j++) w[j] = fmaf(-lr * error, row[j], w[j] * keep);
        return error;
    }
};

// The textbook update, on the lower triangle of P.
struct Rls {
    float w[FEATURES] = {}, p[FEATURES * (FEATURES + 1) / 2] = {}, forgetting;
    __device__ static constexpr int at(int i, int j) { return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i; }

    __device__ Rls(float forgetting) : forgetting(forgetting) {
#pragma unroll
        for (int j = 0; j < FEATURES; j++) p[at(j, j)] = 1;
    }

    __device__ float step(const float* row) {
        float gain[FEATURES] = {}, error = row[FEATURES], variance = forgetting;
#pragma unroll
        for (int i = 0; i < FEATURES; i++) {
#pragma unroll
            for (int j = 0; j < FEATURES; j++) gain[i] = fmaf(p[at(i, j)], row[j], gain[i]);
            error = fmaf(-w[i], row[i], error);
            variance = fmaf(gain[i], row[i], variance);
        }
        const float share = 1 / variance, growth = 1 / forgetting;
#pragma unroll
        for (int i = 0; i < FEATURES; i++) {
            w[i] = fmaf(gain[i] * share, error, w[i]);
#pragma unroll
            for (int j = 0; j <= i; j++) p[at(i, j)] = fmaf(-gain[i] * share, gain[j], p[at(i, j)]) * growth;
        }
        return error;
    }
};

// One block to a multiprocessor is enough; without the 1, a large learner is held to 32 registers.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
sweep(const float* rows, int count, const float* values, int learners, float* errors) {
    play<LEARNER>(rows, count, values, learners, errors);
}
