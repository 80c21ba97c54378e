/* Pair each model.v with its library.
 *
 * `-m gatec` loads one module however many folders `-L` names, so a second export's library is sought beside its
 * model.v. A module whose own export is not in the simulation at all was given by mistake, and is refused.
 */
#define _GNU_SOURCE
#include "find.h"

#include <dlfcn.h>
#include <string.h>

#include "support.h"
#include "vpi.h"

static void *own_library;
static char *own_file, *stranger;
static bool own_is_used;

static char *library_beside(const char *file) {
    const char *slash = strrchr(file, '/');
    char *library = allocate(strlen(file) + sizeof "./libgatec.so", 1);
    sprintf(library, "%.*s/libgatec.so", slash ? (int)(slash - file) : 1, slash ? file : ".");
    return library;
}

static void refuse(const char *file) {
    STOP(BAD_INPUT, "%s and %s do not belong together; give iverilog the model.v and the gatec.vpi of each export "
         "(-m DIR/gatec), and run it again after every 'gatec export'", file, own_file);
}

static int32_t check_own_is_used(struct vpi_callback *callback) {
    if (!own_is_used) refuse(stranger);
    return 0;
}

void load_own_library(void) {
    Dl_info self;
    dladdr(&own_library, &self);
    own_file = library_beside(self.dli_fname);
    own_library = dlopen(own_file, RTLD_NOW | RTLD_GLOBAL);
    if (!own_library) STOP(BAD_INPUT, "%s; keep the files of an export together", dlerror());
}

const struct design *find_design(const char *identity, const char *file) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "gatec_design_%s", identity);
    const struct design *design = dlsym(own_library, symbol);
    if (design) {
        own_is_used = true;
        return design;
    }
    if (!stranger) {
        stranger = strdup(file);
        vpi_register_cb(&(struct vpi_callback){.reason = cbStartOfSimulation, .call = check_own_is_used});
    }
    design = dlsym(RTLD_DEFAULT, symbol);
    void *library = design ? NULL : dlopen(library_beside(file), RTLD_NOW);
    if (library) design = dlsym(library, symbol);
    if (!design) refuse(file);
    if (design->layout != LAYOUT)
        STOP(BAD_INPUT, "%s and %s come from different versions of gatec; export both with one", file, own_file);
    return design;
}
