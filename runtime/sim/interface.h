/* What translated PTX and the simulator's driver share.
 *
 * omp2ptx/sim/interface.py reads the enumerators and the SIM_CALL prototypes from this file, so an
 * enumerator's value is implicit or a plain number.
 */
#ifndef SIM_INTERFACE_H
#define SIM_INTERFACE_H

#include <stdint.h>

typedef uint64_t word;
struct thread;

/* A thread begins with these words, which translated code reads and writes directly. */
enum {
    VIEW_FUEL,          /* loop iterations left before sim_yield */
    VIEW_SYMBOLS,       /* the table of variables' addresses, each in its own space */
    VIEW_PARAMETERS,    /* the kernel's parameters, in host memory */
    VIEW_SHARED_WINDOW, /* generic address of offset 0 in each space */
    VIEW_LOCAL_WINDOW,
    VIEW_PARAM_WINDOW,
    VIEW_LOCAL_TOP, /* end of the local memory in use */
    VIEW_CALLER,    /* the last call site that has a source line */
    VIEW_SHARED_BASE,   /* what the block's rank in its cluster adds to shared addresses */
    VIEW_PRODUCTS_DONE, /* the last group of wgmma that the thread has waited for */
    VIEW_PRODUCT_FENCES, /* how many times it has run wgmma.fence */
    VIEW_ORIGIN,    /* where the undefined bits of the value loaded or stored came from */
    VIEW_UNDEFINED, /* those bits: four words */
    VIEW_WORDS = 16
};

/* An instruction that names SPACE_CLUSTER may reach the shared memory of other blocks. */
enum {
    SPACE_GENERIC, SPACE_GLOBAL, SPACE_CONST, SPACE_SHARED, SPACE_LOCAL, SPACE_PARAM,
    SPACE_CLUSTER, SPACE_TENSOR
};

/* As on a GPU, a shared address holds its block's rank in the cluster, from this bit up. */
enum { RANK_SHIFT = 24 };

/* The top byte of a generic address that is not in global memory. */
enum { TAG_SHIFT = 56, TAG_SHARED = 0x51, TAG_LOCAL = 0x52, TAG_PARAM = 0x53, TAG_FUNCTION = 0x54 };
enum { TAG_TENSOR = 0x55 };
enum { FUNCTION_STRIDE = 16 };

enum {
    SITE_STRONG = 1, /* volatile, relaxed or more */
    SITE_ACQUIRE = 2,
    SITE_RELEASE = 4,
    SITE_BLOCK_SCOPE = 8,
    SITE_ALIGNED = 16,
    SITE_ARRIVE = 32, /* a barrier that does not wait */
    SITE_BRANCH = 64,
    SITE_NEAR = 128, /* `line` is that of an earlier instruction */
    /* Part of what may be a narrow atomic, done on the whole word around it. */
    SITE_WIDENED = 256,
    SITE_READ_ONLY = 512 /* a load through the cache that no write keeps up to date */
};

/* One instruction. Texts are offsets from the site itself. */
struct site {
    int32_t text;
    int32_t file;
    int32_t pointers; /* C expressions dereferenced on this line, one to a line */
    uint32_t line;    /* 0 if the function has none */
    uint32_t ptx_line;
    uint32_t order;  /* lanes at lower orders run first, which makes a warp reconverge */
    uint32_t detail; /* the instruction's own: an operation, or the bytes that a load ignores */
    uint16_t flags;
    uint8_t size; /* of a memory access */
    uint8_t space;
};

/* Every field below is one word. Lists of indices end in -1. */
struct variable_entry {
    const char *symbol;
    const char *name;
    word space, size, alignment;
    word dynamic; /* shared memory that the launch sizes */
    word initial_size;
    const char *initial;
};

/* The word at `offset` of `variable` holds the address of `target`, added to what is there. */
struct relocation_entry {
    word variable, offset, target;
};

/* `values` holds the local addresses of the result (or 0) and then the parameters. */
typedef void sim_code(struct thread *, word *values);

struct function_entry {
    const char *name;
    sim_code *code;
    word value_count;
};

struct kernel_entry {
    const char *name;
    sim_code *code;
    word parameter_count;
    const int64_t *parameters; /* offset and size of each */
    const int64_t *shared;     /* the shared variables that it can reach */
    word max_threads;          /* 0: no bound */
    word required[3];          /* 0: any block */
    word cluster[3];           /* 0: no clusters */
    word needs_cluster;
    word max_registers; /* 0: no bound */
};

/* The one symbol that a translation exports, as `sim_module`. */
struct module_entry {
    const char *ptx;
    word capability, exact;
    const struct site *sites;
    word variable_count;
    const struct variable_entry *variables;
    word relocation_count;
    const struct relocation_entry *relocations;
    word function_count;
    const struct function_entry *functions;
    word kernel_count;
    const struct kernel_entry *kernels;
};

enum {
    TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U64, TYPE_S8, TYPE_S16, TYPE_S32, TYPE_S64,
    TYPE_F16, TYPE_BF16, TYPE_TF32, TYPE_F32, TYPE_F64, TYPE_F16X2, TYPE_BF16X2, TYPE_PRED
};

/* A `mode` is an operation, a type, a source type and a rounding, four or eight bits each, and
 * the MODE_ flags. */
enum { SHIFT_TYPE = 8, SHIFT_SOURCE = 12, SHIFT_ROUNDING = 16 };
enum { ROUND_RN, ROUND_RZ, ROUND_RM, ROUND_RP, ROUND_RNA };
enum {
    MODE_FTZ = 0x100000,
    MODE_SAT = 0x200000,
    MODE_RELU = 0x400000,
    MODE_NAN = 0x800000,
    MODE_INTEGRAL = 0x1000000,
    MODE_SATFINITE = 0x2000000,
    MODE_APPROX = 0x4000000,
    MODE_XORSIGN = 0x8000000
};

enum {
    FLOAT_ADD, FLOAT_SUB, FLOAT_MUL, FLOAT_FMA, FLOAT_DIV, FLOAT_RCP, FLOAT_SQRT, FLOAT_RSQRT,
    FLOAT_MIN, FLOAT_MAX, FLOAT_NEG, FLOAT_ABS, FLOAT_SIN, FLOAT_COS, FLOAT_LG2, FLOAT_EX2,
    FLOAT_TANH
};

enum {
    ATOMIC_ADD, ATOMIC_MIN, ATOMIC_MAX, ATOMIC_AND, ATOMIC_OR, ATOMIC_XOR, ATOMIC_INC, ATOMIC_DEC,
    ATOMIC_EXCH, ATOMIC_CAS
};

enum { PERMUTE_ANY, PERMUTE_F4E, PERMUTE_B4E, PERMUTE_RC8, PERMUTE_ECL, PERMUTE_ECR, PERMUTE_RC16 };
enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX };

enum {
    SPECIAL_TID_X, SPECIAL_TID_Y, SPECIAL_TID_Z, SPECIAL_NTID_X, SPECIAL_NTID_Y, SPECIAL_NTID_Z,
    SPECIAL_CTAID_X, SPECIAL_CTAID_Y, SPECIAL_CTAID_Z,
    SPECIAL_NCTAID_X, SPECIAL_NCTAID_Y, SPECIAL_NCTAID_Z,
    SPECIAL_LANEID, SPECIAL_WARPID, SPECIAL_NWARPID, SPECIAL_SMID, SPECIAL_NSMID, SPECIAL_GRIDID,
    SPECIAL_LANEMASK_EQ, SPECIAL_LANEMASK_LE, SPECIAL_LANEMASK_LT, SPECIAL_LANEMASK_GE,
    SPECIAL_LANEMASK_GT, SPECIAL_CLOCK, SPECIAL_CLOCK64, SPECIAL_GLOBALTIMER,
    SPECIAL_DYNAMIC_SMEM_SIZE,
    SPECIAL_CLUSTER_CTAID_X, SPECIAL_CLUSTER_CTAID_Y, SPECIAL_CLUSTER_CTAID_Z,
    SPECIAL_CLUSTER_NCTAID_X, SPECIAL_CLUSTER_NCTAID_Y, SPECIAL_CLUSTER_NCTAID_Z,
    SPECIAL_CLUSTERID_X, SPECIAL_CLUSTERID_Y, SPECIAL_CLUSTERID_Z,
    SPECIAL_NCLUSTERID_X, SPECIAL_NCLUSTERID_Y, SPECIAL_NCLUSTERID_Z,
    SPECIAL_CLUSTER_CTARANK, SPECIAL_CLUSTER_NCTARANK, SPECIAL_IS_EXPLICIT_CLUSTER
};

/* An origin is the number of a read of unwritten memory, with these flags; 0 if all is defined. */
enum { ORIGIN_UNTOUCHED = 0x20000000, ORIGIN_COMPUTED = 0x40000000 };
enum { DECIDES_BRANCH, DECIDES_ADDRESS };
enum { RULE_AND, RULE_OR, RULE_ADD, RULE_SUB, RULE_EQUAL, RULE_ORDER };

/* Operations that outlast the instruction that starts them. A bulk store reads as
 * FLIGHT_BULK_STORE, and later writes as FLIGHT_BULK_WRITE. A signal is an arrival that waits for
 * other flights. */
enum {
    FLIGHT_NONE, FLIGHT_COPY, FLIGHT_BULK_LOAD, FLIGHT_BULK_STORE, FLIGHT_BULK_WRITE,
    FLIGHT_WARPGROUP_PRODUCT, FLIGHT_TENSOR_PRODUCT, FLIGHT_TENSOR_LOAD, FLIGHT_TENSOR_STORE,
    FLIGHT_SIGNAL, FLIGHT_KINDS
};

/* The `detail` of a bulk copy is its rank, or 0 if it has no tensor map, with these flags. The
 * tcgen05 instructions have them too. */
enum { DETAIL_MULTICAST = 0x10000, DETAIL_PAIRED = 0x20000 };
enum { PROXY_SHARED = 1, PROXY_GLOBAL = 2 };

/* The `detail` of a matrix product is a mode whose operation is k, whose types are those of A and
 * B, and which holds m (for mma) or n (for wgmma) in eights from SHIFT_EXTENT up. */
enum { SHIFT_EXTENT = 16, EXTENT_MASK = 63 };
enum {
    PRODUCT_A_IN_REGISTERS = 0x400000,
    PRODUCT_TRANSPOSE_A = 0x800000,
    PRODUCT_TRANSPOSE_B = 0x1000000,
    PRODUCT_NEGATE = 0x2000000,
    PRODUCT_SATURATE = 0x4000000
};
enum { SHAPE_32X32B, SHAPE_16X256B, SHAPE_16X32BX2 };

/* One register of a matrix instruction. Only `check` reads or writes the last two fields. */
struct fragment {
    word bits; /* the low half alone, for a register of 32 bits */
    uint32_t undefined, origin;
};
enum { FRAGMENT_BYTES = 16, FRAGMENT_UNDEFINED = 8, FRAGMENT_ORIGIN = 12 };

/* How a trace shows a value, beside its type. */
enum { SHOW_ADDRESS = 16 };

/* Translated code passes every argument as a word. */
#define SIM_CALL __attribute__((visibility("default")))
#define SIM_AT struct thread *thread, const struct site *site

/* access.c, atomic.c: addresses are generic; the first two return host memory */
SIM_CALL void *sim_read(SIM_AT, word address);
SIM_CALL void *sim_write(SIM_AT, word address);
SIM_CALL word sim_atomic(SIM_AT, word address, word operand, word replacement);
SIM_CALL void sim_fence(SIM_AT);
SIM_CALL void sim_proxy_fence(SIM_AT, word spaces);
SIM_CALL word sim_space(struct thread *thread, word address);

/* thread.c */
SIM_CALL word sim_special(struct thread *thread, word which);
SIM_CALL word sim_reserve(SIM_AT, word size, word alignment);
SIM_CALL sim_code *sim_callee(SIM_AT, word address, word value_count);
SIM_CALL void sim_trap(SIM_AT);
SIM_CALL void sim_bad_branch(SIM_AT);
SIM_CALL void sim_unmodelled_operand(SIM_AT);

/* scheduler.c */
SIM_CALL void sim_yield(SIM_AT);
SIM_CALL void sim_sleep(SIM_AT);
SIM_CALL void sim_exit(SIM_AT);
SIM_CALL void sim_step(SIM_AT, word enabled);

/* barrier.c: the number of threads that met, times 2^32, plus the number whose vote was true */
SIM_CALL word sim_barrier(SIM_AT, word number, word count, word vote);

/* warp.c: each lane brings its operands in `values`, and finds its results there */
SIM_CALL void sim_shuffle(SIM_AT, word members, word *values);
SIM_CALL void sim_ballot(SIM_AT, word members, word *values);
SIM_CALL void sim_match(SIM_AT, word members, word *values);
SIM_CALL void sim_reduce(SIM_AT, word members, word *values);
SIM_CALL void sim_warp_barrier(SIM_AT, word members, word *values);
SIM_CALL word sim_active_mask(SIM_AT);

/* flight.c, copy.c and bulk.c: `tensor` holds a tensor map's address and then coordinates, or a
 * global address and a size */
SIM_CALL void sim_commit_group(SIM_AT, word kind);
SIM_CALL void sim_wait_group(SIM_AT, word kind, word pending);
SIM_CALL void sim_copy(SIM_AT, word to, word from, word source_size);
SIM_CALL void sim_copy_arrive(SIM_AT, word barrier, word increment);
SIM_CALL void sim_bulk_load(SIM_AT, word to, word *tensor, word barrier, word ranks);
SIM_CALL void sim_bulk_store(SIM_AT, word from, word *tensor);

/* mbarrier.c: the state that an arrival returns is the number of its phase */
SIM_CALL void sim_mbarrier_init(SIM_AT, word address, word count);
SIM_CALL void sim_mbarrier_inval(SIM_AT, word address);
SIM_CALL void sim_mbarrier_expect(SIM_AT, word address, word bytes);
SIM_CALL word sim_mbarrier_arrive(SIM_AT, word address, word count, word bytes, word may_complete);
SIM_CALL word sim_mbarrier_wait(SIM_AT, word address, word parity);

/* cluster.c */
SIM_CALL word sim_map_address(SIM_AT, word address, word rank);
SIM_CALL void sim_cluster_arrive(SIM_AT);
SIM_CALL void sim_cluster_wait(SIM_AT);

/* mma.c: the fragments of a product are A, B and then C, which becomes D */
SIM_CALL void sim_load_matrices(SIM_AT, word address, struct fragment *fragments);
SIM_CALL void sim_store_matrices(SIM_AT, word address, struct fragment *fragments);
SIM_CALL void sim_mma(SIM_AT, struct fragment *fragments);

/* wgmma.c: the fragments are D and then any of A; it returns the number of its group */
SIM_CALL word sim_wgmma(SIM_AT, word a, word b, word accumulates, struct fragment *fragments);
SIM_CALL void sim_wgmma_fence(SIM_AT);
SIM_CALL void sim_wgmma_commit(SIM_AT);
SIM_CALL void sim_wgmma_wait(SIM_AT, word pending);
SIM_CALL void sim_early_accumulator(SIM_AT);
SIM_CALL void sim_unfenced_accumulator(SIM_AT);
SIM_CALL void sim_set_registers(SIM_AT, word count, word increases);

/* tensor_memory.c and tensor_product.c */
SIM_CALL void sim_tensor_allocate(SIM_AT, word result, word columns);
SIM_CALL void sim_tensor_free(SIM_AT, word address, word columns);
SIM_CALL void sim_tensor_relinquish(SIM_AT);
SIM_CALL void sim_tensor_load(SIM_AT, word address, word split, struct fragment *fragments);
SIM_CALL void sim_tensor_store(SIM_AT, word address, word split, struct fragment *fragments);
SIM_CALL void sim_tensor_wait(SIM_AT);
SIM_CALL void sim_tensor_product(SIM_AT, word d, word a, word b, word form, word accumulates);
SIM_CALL void sim_tensor_commit(SIM_AT, word barrier, word ranks);

/* library.c: the functions that a module may declare `.extern`; `values` as for sim_code */
SIM_CALL void sim_extern_vprintf(SIM_AT, word *values);
SIM_CALL void sim_extern_malloc(SIM_AT, word *values);
SIM_CALL void sim_extern_free(SIM_AT, word *values);
SIM_CALL void sim_extern___assertfail(SIM_AT, word *values);

/* integer.c: operands arrive extended as their type is */
SIM_CALL word sim_divide(word mode, word a, word b);
SIM_CALL word sim_remainder(word mode, word a, word b);
SIM_CALL word sim_multiply_high(word mode, word a, word b);
SIM_CALL word sim_popc(word mode, word a);
SIM_CALL word sim_clz(word mode, word a);
SIM_CALL word sim_brev(word mode, word a);
SIM_CALL word sim_bfind(word mode, word a);
SIM_CALL word sim_bfe(word mode, word a, word position, word length);
SIM_CALL word sim_bfi(word mode, word a, word b, word position, word length);
SIM_CALL word sim_fns(word mode, word mask, word base, word offset);
SIM_CALL word sim_prmt(word mode, word a, word b, word selector);
SIM_CALL word sim_lop3(word mode, word a, word b, word c, word table);

/* floating.c: values are bit patterns */
SIM_CALL word sim_arithmetic(word mode, word a, word b, word c);
SIM_CALL word sim_fma_f32(word a, word b, word c);
SIM_CALL word sim_fma_f64(word a, word b, word c);
SIM_CALL word sim_convert(word mode, word a);
SIM_CALL word sim_widen(word mode, word a);

/* undefined.c */
SIM_CALL void sim_undefined(SIM_AT, word origin, word use);
SIM_CALL word sim_propagate(word rule, word a, word b, word a_undefined, word b_undefined);

/* trace.c */
SIM_CALL void sim_wrote(struct thread *thread, const char *name, word value, word show);

#endif
