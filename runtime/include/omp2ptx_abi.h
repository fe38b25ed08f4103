/* The interface between generated host code (the shim) and libomp2ptx.
 *
 * The compiler pastes this file into preprocessed source, less its `#` lines, so it uses no
 * macros, includes nothing and is valid C89. Structures that may grow begin with their size; a
 * field past that size reads as zero. Any other change needs a new OMP2PTX_ABI_VERSION.
 */
#ifndef OMP2PTX_ABI_H
#define OMP2PTX_ABI_H

enum { OMP2PTX_ABI_VERSION = 1 };

/* Where a directive stands in the user's source. */
struct omp2ptx_site {
    const char *file;
    const char *function;
    int line;
};

/* ---- Translation units ---- */

enum {
    /* The device symbol is a pointer, set to the variable's device address while it is mapped
     * (or to its host address under unified shared memory). */
    OMP2PTX_GLOBAL_LINK = 1,
    /* `host` is a function. The device symbol is a pointer, set to `host` when the image loads. */
    OMP2PTX_GLOBAL_INDIRECT = 2
};

/* A `declare target` variable: present for the whole run, initialised by the image. Several
 * units may list the same one. A symbol that the image lacks is skipped. */
struct omp2ptx_global {
    void *host;
    unsigned long size;
    const char *symbol;
    const char *name;
    unsigned flags;
};

enum { OMP2PTX_REQUIRES_UNIFIED_MEMORY = 1, OMP2PTX_REQUIRES_UNIFIED_ADDRESS = 2 };

struct omp2ptx_unit {
    unsigned size;
    unsigned abi_version;
    const char *file;
    unsigned requirements;
    unsigned global_count;
    const struct omp2ptx_global *globals;
};

/* ---- Data ---- */

enum {
    OMP2PTX_MAP_TO = 1,
    OMP2PTX_MAP_FROM = 2,
    OMP2PTX_MAP_ALWAYS = 4,
    OMP2PTX_MAP_DELETE = 8,
    OMP2PTX_MAP_PRESENT = 16,
    /* No clause names it: where a part is already mapped, that part stands for the whole.
     * If it is empty, it attaches no pointer that the program has set on the device. */
    OMP2PTX_MAP_IMPLICIT = 32,
    /* A reduction's result: the kernel touches it only to combine once, with no atomic. */
    OMP2PTX_MAP_RESULT = 64,
    /* A region may not need it: it is left out if its container is mapped already, in any part. */
    OMP2PTX_MAP_OPTIONAL = 128,
    /* It is left out if its address can be translated without it. */
    OMP2PTX_MAP_LAST_RESORT = 256
};

/* One list item. The items of a construct that overlap, or that share a container, get one
 * allocation, whose reference count moves once for the construct. */
struct omp2ptx_map {
    const char *name;
    void *begin;
    unsigned long size;   /* 0: nothing is mapped, but `pointer` is attached if it can be */
    void *base;           /* the variable's address, or the value of the base pointer */
    void **pointer;       /* the base pointer, to attach if it is itself mapped; or null */
    void *container;      /* the outermost structure of which this is a member; or null */
    unsigned long count;  /* above 1: that many pieces of `size` bytes, `stride` bytes apart; */
    unsigned long stride; /* the whole span is allocated, and only the pieces are copied */
    unsigned alignment;   /* device and host addresses agree modulo this, and modulo 16 */
    unsigned flags;
};

enum {
    OMP2PTX_ARG_VALUE,   /* the `size` bytes at `address`, at most 16, passed by value */
    OMP2PTX_ARG_COPY,    /* a pointer to a private device copy of the `size` bytes at `address` */
    OMP2PTX_ARG_MAPPED,  /* `address` translated as the item `map` is; it may lie outside it */
    OMP2PTX_ARG_POINTER, /* `address` translated if it points into or just past mapped storage, or
                          * is the base of a mapped section; otherwise unchanged */
    OMP2PTX_ARG_DEVICE,  /* `address` is a device address already */
    OMP2PTX_ARG_EXTENT   /* the bytes from `address` to the end of its mapped storage; else 0 */
};

enum {
    OMP2PTX_ARG_WRITTEN = 1, /* the kernel may store through it */
    OMP2PTX_ARG_ALIGNED = 2  /* OMP2PTX_GUARD_ALIGNED applies to it */
};

/* One kernel parameter. */
struct omp2ptx_argument {
    const char *name;
    void *address;
    unsigned long size;
    unsigned short kind;
    unsigned short flags;
    unsigned map; /* index of an item; if that is empty or absent, as OMP2PTX_ARG_POINTER */
};

/* ---- Kernels ---- */

enum {
    OMP2PTX_SHAPE_TEAM,   /* one block */
    OMP2PTX_SHAPE_LEAGUE, /* any number of blocks along x; trips[0] blocks would all have work */
    OMP2PTX_SHAPE_FLAT,   /* any grid and block; trips[0], [1], [2] iterations along x, y, z */
    OMP2PTX_SHAPE_TILES   /* a block along x for each tile of `per_thread` of the trips, of exactly
                           * `threads` threads; of such variants, the quickest is launched */
};

enum {
    /* As OMP2PTX_SHAPE_FLAT, with no more blocks than the device holds at once. Here
     * OMP2PTX_GUARD_FULL_BLOCKS asks for no amount of work. */
    OMP2PTX_SHAPE_WAVE = 16,
    /* Blocks along x. The threads along x, a power of two, take one of trips[0] * trips[1] rows at
     * a time, and share out its trips[2] inner iterations, about per_thread[0] to each. A warp
     * holds at most per_thread[1] rows, and a block only one unless `dimensions` is 2. Here
     * OMP2PTX_GUARD_FULL_BLOCKS says that the clauses allow a warp, and a row has several threads.
     */
    OMP2PTX_SHAPE_ROWS = 17
};

enum {
    /* No written pointer argument shares an allocation with another argument, has an unknown
     * extent, or points into a device global. */
    OMP2PTX_GUARD_NO_ALIAS = 1,
    /* Blocks have exactly `threads` threads, and there is work enough to fill the device. */
    OMP2PTX_GUARD_FULL_BLOCKS = 2,
    /* Each OMP2PTX_ARG_EXTENT is from 1 to OMP2PTX_SMALL_EXTENT. */
    OMP2PTX_GUARD_SMALL_EXTENTS = 4,
    /* On the device, each OMP2PTX_ARG_ALIGNED is a multiple of 16. */
    OMP2PTX_GUARD_ALIGNED = 8
};

enum { OMP2PTX_SMALL_EXTENT = 1 << 16 };

/* One way to run a region. The first variant whose guards hold is launched. */
struct omp2ptx_variant {
    unsigned size;
    unsigned guards;
    const char *symbol;
    unsigned shape;
    unsigned threads;       /* threads in a block, where no clause or ICV says otherwise */
    unsigned per_thread[3]; /* iterations along x, y, z that a thread takes at a time */
    unsigned dimensions;    /* how many of x, y, z a flat kernel uses */
    unsigned shared_bytes;  /* dynamic shared memory */
    void *cache;            /* the runtime's own; null at first */
    unsigned long block_cost; /* the time that one tile takes, beside the other variants' */
};

/* A kernel that asks for scratch memory gets its address as one more parameter. The first
 * OMP2PTX_SCRATCH_HEADER bytes are zero, and the kernel leaves them so. */
enum { OMP2PTX_SCRATCH_HEADER = 256 };

enum { OMP2PTX_MAX_OUTPUTS = 8, OMP2PTX_BFLOAT16 = 0x102 };

/* The bytes from `first` up to `end` of what a pointer argument points to. */
struct omp2ptx_output {
    unsigned argument;
    unsigned float_size; /* of its elements, or OMP2PTX_BFLOAT16; 0 if results must agree exactly */
    long first, end;
};

/* Asks for variants of OMP2PTX_SHAPE_TILES to be timed, once for each class of sizes. */
struct omp2ptx_tuning {
    unsigned long identity;    /* of the kernels and the compiler */
    const char *const *labels; /* for each variant */
    long depth;                /* a size that the trips do not show */
    unsigned output_count;
    struct omp2ptx_output outputs[OMP2PTX_MAX_OUTPUTS]; /* all that the kernels write */
};

enum { OMP2PTX_MAX_RANK = 5, OMP2PTX_MAX_VIEWS = 4 };
enum {
    OMP2PTX_VIEW_WRITTEN = 1,
    OMP2PTX_VIEW_TF32 = 2,    /* rounded as it is copied */
    OMP2PTX_VIEW_COMPUTED = 4 /* by its packer, from the arguments, an address and a pitch */
};

/* Elements of what a pointer argument points to. Kernels move them in rows of 128 bytes along the
 * first dimension; where the strides do not allow that, one that is read is packed first. */
struct omp2ptx_view {
    const char *name;
    struct omp2ptx_variant *packer;
    unsigned argument, flags, element_size, rank;
    long offset; /* in bytes, as the strides are */
    long counts[OMP2PTX_MAX_RANK], strides[OMP2PTX_MAX_RANK];
};

/* What a variant needs besides, if it runs on tensor cores. Costs are in clock cycles. */
struct omp2ptx_product_shape {
    unsigned cluster;    /* blocks that share a tile */
    unsigned persistent; /* a block takes one tile after another */
    unsigned box_rows[OMP2PTX_MAX_VIEWS]; /* that one copy moves; 0 if the view is not used */
    unsigned summing_warps; /* of a block; 0 unless several blocks can split a tile's steps */
    unsigned sum_bytes;     /* of a block */
    unsigned step_cost;
};

/* After the arguments, these kernels take for each view a tensor map, or else its address and all
 * strides but the first; then a bit for each view that has a map, the number of splits, and
 * scratch memory. */
struct omp2ptx_product {
    const struct omp2ptx_product_shape *shapes; /* for each variant */
    long steps; /* of each tile */
    unsigned takes_maps, view_count;
    struct omp2ptx_view views[OMP2PTX_MAX_VIEWS];
};

struct omp2ptx_launch {
    unsigned size;
    unsigned variant_count;
    struct omp2ptx_variant *variants;
    unsigned argument_count;
    const struct omp2ptx_argument *arguments;
    long trips[3];     /* hints for the shape; negative where only the device can know */
    long num_teams;    /* from the clause, obeyed exactly; 0 without one */
    long thread_limit; /* upper bounds on the block, from the clauses; 0 without them */
    long num_threads;
    unsigned long scratch_per_team;   /* bytes after the header; the shape shrinks */
    unsigned long scratch_per_thread; /* until they fit */
    const struct omp2ptx_tuning *tuning;   /* or null */
    const struct omp2ptx_product *product; /* or null */
};

/* ---- Constructs ---- */

/* Items that start in the shim's own array and move to the heap if they outgrow it. The call
 * that ends the construct frees them. */
struct omp2ptx_list {
    void *items;
    unsigned long count;
    unsigned long capacity;
    int on_heap;
};

enum { OMP2PTX_DEPEND_IN, OMP2PTX_DEPEND_OUT, OMP2PTX_DEPEND_ALL_MEMORY, OMP2PTX_DEPEND_OBJECT };

struct omp2ptx_dependence {
    const void *address; /* of an omp_depend_t, for OMP2PTX_DEPEND_OBJECT */
    int kind;
};

enum { OMP2PTX_TARGET, OMP2PTX_ENTER_DATA, OMP2PTX_EXIT_DATA, OMP2PTX_UPDATE, OMP2PTX_DATA };

struct omp2ptx_construct {
    unsigned size;
    unsigned kind;
    const struct omp2ptx_site *site;
    int device;                      /* from __omp2ptx_select */
    struct omp2ptx_list maps;        /* of struct omp2ptx_map */
    struct omp2ptx_list dependences; /* of struct omp2ptx_dependence */
    const struct omp2ptx_launch *launch;
};

/* ---- Tile nests ---- */

enum { OMP2PTX_MAX_INDICES = 16, OMP2PTX_MAX_LOOPS = 64 };

/* In place of a loop's number: an index that only rows define, or that counts wrap-arounds. */
enum { OMP2PTX_NO_LOOP = OMP2PTX_MAX_LOOPS, OMP2PTX_WRAPS };

enum {
    OMP2PTX_ARRAY_DERIVE = 1,   /* no clause maps it, so the survey adds its sections */
    OMP2PTX_ARRAY_WHOLE = 2,    /* that section is `size` bytes at `begin` */
    OMP2PTX_ARRAY_ON_DEVICE = 4 /* `base` is a device address */
};

struct omp2ptx_array {
    const char *name;
    void *base;
    void *begin; /* with `size`, the section that a clause or a declaration gives; size 0 if none */
    unsigned long size;
    unsigned alignment;
    unsigned flags;
    unsigned map;          /* result: an item of its derived section, for OMP2PTX_ARG_MAPPED */
    unsigned long address; /* result: equal to `base` on the device, modulo 16 */
    long first, end;       /* result: the bytes from `base` that its accesses span */
};

enum {
    OMP2PTX_ACCESS_READ = 1,
    OMP2PTX_ACCESS_WRITE = 2,
    OMP2PTX_ACCESS_UNCERTAIN = 4, /* the data decides whether it happens */
    OMP2PTX_ACCESS_ANYWHERE = 8,  /* its offset is not known */
    OMP2PTX_ACCESS_RANGE = 16     /* no access: `array` is the range that its offsets must fit in */
};

/* A row is a constant and then a factor for each index. From `first_number` on, the nest's numbers
 * hold a row for the offset in bytes from the array's base, then `row_count` more. The access
 * happens for the indices that make none of those negative. */
struct omp2ptx_access {
    const char *text;
    unsigned array, flags;
    unsigned size;
    unsigned position; /* in source order */
    unsigned first_number, row_count, index_count;
    unsigned char loops[OMP2PTX_MAX_INDICES]; /* whose each index is */
};

enum { OMP2PTX_BETWEEN_ARRAYS = -1 };
enum { OMP2PTX_FACT_PARALLEL = 1, OMP2PTX_FACT_UNWRAPPED = 2 }; /* the shim chooses the others */

/* That no write in a range of positions touches what an access there does in another iteration of
 * `loop`, and the same one of `same_loops`; or, with OMP2PTX_BETWEEN_ARRAYS, what an access to
 * another array ever does. The failure of OMP2PTX_FACT_PARALLEL draws a warning. */
struct omp2ptx_check {
    unsigned long fact, same_loops; /* sets of bits */
    int loop;
    unsigned first_position, end_position;
};

struct omp2ptx_range {
    long first, count;
};

enum {
    OMP2PTX_NEST_WAITS = 1,        /* it has `nowait` or `depend` */
    OMP2PTX_NEST_READS_GLOBALS = 2 /* in called functions, which the accesses do not list */
};

struct omp2ptx_nest {
    unsigned size;
    unsigned flags;
    unsigned array_count, access_count, check_count;
    struct omp2ptx_array *arrays;
    const struct omp2ptx_access *accesses;
    const struct omp2ptx_check *checks;
    const long *numbers;
    struct omp2ptx_range *ranges; /* result; zero at first */
    unsigned long facts;          /* result: all but those of the checks that fail */
};

/* ---- Entry points: hidden stubs that every executable or library links for itself ---- */

/* Called by each unit's constructor. */
void __omp2ptx_register(const struct omp2ptx_unit *);

/* The device that a construct uses, or -1 for the host. Arguments: the `if` clause's value,
 * whether there is a `device` clause, and its value. */
int __omp2ptx_select(const struct omp2ptx_site *, int, int, long);

/* Room for one more item of the given size. */
void *__omp2ptx_append(struct omp2ptx_list *, unsigned long);

/* Append an item, given its name, begin, size, base, pointer, container, count, stride, alignment
 * and flags; or its address and kind. */
void __omp2ptx_add_map(struct omp2ptx_list *, const char *, const volatile void *, unsigned long,
                       const volatile void *, const volatile void *, const volatile void *,
                       unsigned long, unsigned long, unsigned, unsigned);
void __omp2ptx_add_dependence(struct omp2ptx_list *, const volatile void *, int);

/* Waits for the construct's dependences, then runs it to its end. With device -1 it only waits
 * (and logs a target region as run on the host); the shim then runs the fallback. For
 * OMP2PTX_DATA it runs the entry, and __omp2ptx_end_data the exit. */
void __omp2ptx_run(struct omp2ptx_construct *);
void __omp2ptx_end_data(struct omp2ptx_construct *);

/* Waits for `nowait` work, and ends a `target data` region, however control leaves it. */
void __omp2ptx_leave_data(struct omp2ptx_construct **);

/* Before a tile nest runs on a device: adds its derived sections to the construct's maps, and
 * fills in its results. */
void __omp2ptx_survey(struct omp2ptx_construct *, struct omp2ptx_nest *);

enum {
    OMP2PTX_FAMILY_TURING = 1,
    OMP2PTX_FAMILY_AMPERE = 2,
    OMP2PTX_FAMILY_HOPPER = 4,
    OMP2PTX_FAMILY_BLACKWELL = 8
};

/* Whose kernels are in the code that the construct's device has loaded from this binary. */
unsigned __omp2ptx_family(const struct omp2ptx_construct *);

/* `nowait`: copies the construct and the values of its arguments. Outside a host parallel region
 * the copy joins the runtime's own graph and the result is null. Inside one it is returned, and
 * the shim passes it to __omp2ptx_finish in a host task, which the host runtime then orders. */
void *__omp2ptx_defer(struct omp2ptx_construct *);
void __omp2ptx_finish(void *);

/* Waits for what this thread put in the graph: for whatever conflicts with a list of
 * dependences (which it frees), or for everything if the list is null. */
void __omp2ptx_wait(struct omp2ptx_list *);

/* `use_device_ptr` and `use_device_addr`: a host address translated as OMP2PTX_ARG_POINTER. */
void *__omp2ptx_translate(int, const void *);

/* Whether the host can read through a pointer: not if it is null, or a device's. */
int __omp2ptx_is_readable(const volatile void *);

/* A warning, printed once for each site and text; and an error, which does not return. */
void __omp2ptx_warn(const struct omp2ptx_site *, const char *);
void __omp2ptx_fail(const struct omp2ptx_site *, const char *);

#endif
