/* Pasted, after omp2ptx_abi.h, at the top of each file that omp2ptx rewrites.
 * It defines no function, since a debugger would step into one. */

/* A file whose only need is to wait for `nowait` regions also links without the runtime. */
extern void __omp2ptx_wait_if_linked(struct omp2ptx_list *) __asm__("__omp2ptx_wait")
    __attribute__((weak));
extern void __omp2ptx_add_dependence_if_linked(struct omp2ptx_list *, const volatile void *, int)
    __asm__("__omp2ptx_add_dependence") __attribute__((weak));
extern int __omp2ptx_device_count(void) __asm__("omp_get_num_devices");
extern int __omp2ptx_default_device(void) __asm__("omp_get_default_device");
extern int __omp2ptx_thread_limit(void) __asm__("omp_get_thread_limit");
extern void __omp2ptx_set_default_device(int) __asm__("omp_set_default_device");
extern int __omp2ptx_level(void) __asm__("omp_get_level");
extern void __omp2ptx_start_team(void (*)(void *), void *, unsigned) __asm__("GOMP_parallel_start");
extern void __omp2ptx_end_team(void) __asm__("GOMP_parallel_end");

/* With a size of 0 it returns its pointer, and the host compiler does not know that. */
extern void *__omp2ptx_same(const volatile void *, int, __typeof__(sizeof 0)) __asm__("memset");
