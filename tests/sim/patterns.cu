/* Correct kernels that lean on the device: each leaves in data[0] what its test expects. */
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda/atomic>

#define KERNEL extern "C" __global__ void

__device__ int lock, tickets, partial[64];

KERNEL spin_lock(int *data)
{
    while (atomicCAS(&lock, 0, 1))
        __nanosleep(20);
    __threadfence();
    data[0]++;
    __threadfence();
    atomicExch(&lock, 0);
}

/* Threads go in falling order, so every one of them must wait for a later one. */
KERNEL take_turns(int *data)
{
    cuda::atomic_ref<int, cuda::thread_scope_device> turn(data[1]);
    int own = gridDim.x * blockDim.x - 1 - (blockIdx.x * blockDim.x + threadIdx.x);
    while (turn.load(cuda::memory_order_acquire) != own) {
    }
    data[0] += data[0] == own;
    turn.store(own + 1, cuda::memory_order_release);
}

KERNEL last_block(int *data)
{
    __shared__ bool is_last;
    if (threadIdx.x == 1)
        partial[blockIdx.x] = blockDim.x;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicAdd(&tickets, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && threadIdx.x < gridDim.x) {
        __threadfence();
        atomicAdd(data, partial[threadIdx.x]);
        if (threadIdx.x == 0)
            tickets = 0;
    }
}

KERNEL warp_exchange(int *data)
{
    extern __shared__ int slots[];
    slots[threadIdx.x] = 1;
    __syncwarp();
    if (slots[threadIdx.x ^ 1]) {
        auto group = cooperative_groups::coalesced_threads();
        if (group.thread_rank() == 0)
            atomicAdd(data, group.size());
    }
}

struct Mixed {
    char tag;
    double weight;
    short count : 5, spare : 3;
};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int twice(int n) { return 2 * n; }
__device__ __noinline__ Mixed heavier(Mixed m) { return m.weight *= 2, m.count++, m; }
__device__ int (*functions[])(int) = {fibonacci, twice};
__device__ int answers[] = {55, 20};
__device__ int *answer = &answers[1];

KERNEL calls(int *data)
{
    int which = threadIdx.x % 2;
    Mixed mixed;
    mixed.weight = which;
    mixed.count = 3;
    mixed = heavier(mixed);
    if (functions[which](10) == answer[which - 1] && mixed.weight == 2 * which && mixed.count == 4)
        atomicAdd(data, 1);
}

KERNEL heap(int *data)
{
    int *volatile numbers = (int *)malloc(3 * sizeof(int));
    numbers[2] = 1;
    atomicAdd(data, numbers[2]);
    free(numbers);
}

KERNEL print(int *data)
{
    data[0] = printf("%d|%5.2f|%-4s|%llx|%c|%03hu|%e|100%%\n", -7, 2.5, "ab", 1ull << 40, 'z', 7, 1e9);
}

KERNEL fail(int *data) { assert(threadIdx.x != 5 || data[0] == 1); }
