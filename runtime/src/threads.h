/* The runtime's own threads. They last as long as the process: the library is never unloaded. */
#ifndef OMP2PTX_THREADS_H
#define OMP2PTX_THREADS_H

/* Returns 0, or an error number. */
int thread_start(void *(*run)(void *), void *argument);

/* How many processors the calling thread, and so those that it starts, may run on. */
int thread_processors(void);

#endif
