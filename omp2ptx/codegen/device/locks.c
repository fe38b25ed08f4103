/* Locks. They exclude the threads of every team, which is more than OpenMP asks. */

INLINE int __omp2ptx_try_lock(unsigned *lock)
{
    unsigned unlocked = 0;
    if (!__atomic_compare_exchange_n(lock, &unlocked, 1, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return 0;
    mark_lock();
    return 1;
}

void __omp2ptx_lock(unsigned *lock)
{
    /* Backing off keeps thousands of waiters from starving the holder of memory bandwidth. */
    for (unsigned pause = 32; __atomic_load_n(lock, __ATOMIC_RELAXED) || !__omp2ptx_try_lock(lock);
         pause += pause < 65536 ? pause / 2 : 0)
        __omp2ptx_sleep(pause);
}

void __omp2ptx_unlock(unsigned *lock)
{
    mark_lock();
    __atomic_fetch_and(lock, 0, __ATOMIC_RELEASE);
}

unsigned __omp2ptx_address_locks[251];

/* The lock that guards an object too large for an atomic instruction. */
unsigned *__omp2ptx_lock_for(void *address)
{
    return &__omp2ptx_address_locks[(size_t)address / 16 % 251];
}

void omp_init_lock(unsigned *lock) { *lock = 0; }
void omp_init_lock_with_hint(unsigned *lock, int hint) { *lock = 0; }
void omp_destroy_lock(unsigned *lock) {}
void omp_set_lock(unsigned *lock) { __omp2ptx_lock(lock); }
void omp_unset_lock(unsigned *lock) { __omp2ptx_unlock(lock); }
int omp_test_lock(unsigned *lock) { return __omp2ptx_try_lock(lock); }

/* Eight bytes, which the omp_nest_lock_t of both gcc and clang has room for. */
struct nest_lock {
    unsigned owner; /* 0 if none */
    unsigned depth;
};

int omp_test_nest_lock(struct nest_lock *lock)
{
    unsigned me = __omp2ptx_block() * 1024 + __omp2ptx_thread() + 1, seen = 0;
    if (__atomic_compare_exchange_n(&lock->owner, &seen, me, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED) ||
        seen == me) {
        mark_lock();
        return ++lock->depth;
    }
    return 0;
}

void omp_set_nest_lock(struct nest_lock *lock)
{
    while (!omp_test_nest_lock(lock))
        __omp2ptx_sleep(256);
}

void omp_unset_nest_lock(struct nest_lock *lock)
{
    if (--lock->depth == 0)
        __omp2ptx_unlock(&lock->owner);
}

void omp_init_nest_lock(struct nest_lock *lock) { lock->owner = lock->depth = 0; }
void omp_init_nest_lock_with_hint(struct nest_lock *lock, int hint) { omp_init_nest_lock(lock); }
void omp_destroy_nest_lock(struct nest_lock *lock) {}
