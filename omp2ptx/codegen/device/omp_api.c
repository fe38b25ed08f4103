/* OpenMP's query routines on the device. One level of parallel regions is active. */

struct {
    int device_number, device_count, multiprocessors;
} __omp2ptx_device; /* set by the runtime */

int omp_is_initial_device(void) { return 0; }
int omp_get_device_num(void) { return __omp2ptx_device.device_number; }
int omp_get_default_device(void) { return __omp2ptx_device.device_number; }
int omp_get_num_devices(void) { return __omp2ptx_device.device_count; }
int omp_get_initial_device(void) { return __omp2ptx_device.device_count; }
int omp_get_num_procs(void) { return __omp2ptx_threads(); }

int omp_get_team_num(void) { return __omp2ptx_block(); }
int omp_get_num_teams(void) { return __omp2ptx_blocks(); }
int omp_get_max_teams(void) { return __INT_MAX__; /* the largest grid */ }
int omp_get_thread_limit(void) { return __omp2ptx_threads(); }
int omp_get_teams_thread_limit(void) { return __omp2ptx_threads(); }

int omp_get_max_threads(void)
{
    if (!(__omp2ptx_context & CONTEXT_CAN_FORK))
        return __omp2ptx_threads();
    unsigned requested = __omp2ptx_work.requested_threads;
    return requested < __omp2ptx_threads() ? requested : __omp2ptx_threads();
}

/* Anywhere else a parallel region has one thread, whatever is asked for. */
void omp_set_num_threads(int threads)
{
    if (__omp2ptx_context & CONTEXT_CAN_FORK && threads > 0)
        __omp2ptx_work.requested_threads = threads;
}

int omp_get_level(void) { return __omp2ptx_context / CONTEXT_LEVEL % 256; }
int omp_get_active_level(void) { return (__omp2ptx_context & CONTEXT_THREADS) > 1; }
int omp_in_parallel(void) { return omp_get_active_level(); }
int omp_in_explicit_task(void) { return (__omp2ptx_context & CONTEXT_IN_TASK) != 0; }
int omp_in_final(void) { return (__omp2ptx_context & CONTEXT_IN_FINAL) != 0; }

static int is_team_level(int level)
{
    return level > 0 && level == __omp2ptx_context / CONTEXT_TEAM_LEVEL;
}

int omp_get_ancestor_thread_num(int level)
{
    return level < 0 || level > omp_get_level() ? -1 : is_team_level(level) ? __omp2ptx_thread() : 0;
}

int omp_get_team_size(int level)
{
    if (level < 0 || level > omp_get_level())
        return -1;
    return is_team_level(level) ? __omp2ptx_context & CONTEXT_THREADS : 1;
}

/* Settings that a device has only one value for. OpenMP lets their setters have no effect. */
int omp_get_dynamic(void) { return 0; }
void omp_set_dynamic(int dynamic) {}
int omp_get_nested(void) { return 0; }
void omp_set_nested(int nested) {}
int omp_get_max_active_levels(void) { return 1; }
int omp_get_supported_active_levels(void) { return 1; }
void omp_set_max_active_levels(int levels) {}
int omp_get_cancellation(void) { return 0; }
int omp_get_max_task_priority(void) { return 0; }
int omp_get_proc_bind(void) { return 0; }
int omp_get_num_places(void) { return 0; }
int omp_get_place_num(void) { return -1; }
int omp_get_partition_num_places(void) { return 0; }

void omp_get_schedule(unsigned *kind, int *chunk)
{
    *kind = 1; /* omp_sched_static */
    *chunk = 1;
}

double omp_get_wtime(void) { return __omp2ptx_nanoseconds() * 1e-9; }
double omp_get_wtick(void) { return 1e-6; }
