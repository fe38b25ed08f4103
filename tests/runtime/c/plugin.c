#define AS_LIBRARY
#include "shim.h"

static int plugin_global;

__attribute__((constructor)) static void register_unit(void)
{
    static const struct omp2ptx_global global = {&plugin_global, sizeof plugin_global,
                                                 "plugin_global", "plugin_global", 0};
    static const struct omp2ptx_unit unit = {sizeof unit, OMP2PTX_ABI_VERSION, "plugin.c", 0, 1,
                                             &global};
    __omp2ptx_register(&unit);
}

int *map_and_launch(int *data)
{
    ENTER(SECTION(TO, data, 0, 1));
    NOWAIT(nothing, NOTHING, NOTHING, NOTHING);
    return &plugin_global;
}
