/* The little of IEEE 1364's procedural interface that the module uses, so that exporting needs no simulator. */
#ifndef GATEC_EXPORT_VPI_H
#define GATEC_EXPORT_VPI_H

#include <stdint.h>

typedef struct vpi_object *vpiHandle;

enum { vpiSysFunc = 2, vpiIntFunc = 1, vpiNoDelay = 1, vpiSuppressTime = 3 };
enum { vpiIntVal = 6, vpiStringVal = 8, vpiVectorVal = 9, vpiSuppressVal = 13 };
enum { vpiSize = 4, vpiFile = 5, vpiSysTfCall = 85, vpiArgument = 89 };
enum { cbValueChange = 1, cbStartOfSimulation = 11 };

struct vpi_word {
    uint32_t value, unknown;
};

struct vpi_value {
    int32_t format;
    union {
        char *string;
        int32_t integer;
        struct vpi_word *vector;
        double real;
    };
};

struct vpi_time {
    int32_t type;
    uint32_t high, low;
    double real;
};

struct vpi_callback {
    int32_t reason;
    int32_t (*call)(struct vpi_callback *);
    vpiHandle object;
    struct vpi_time *time;
    struct vpi_value *value;
    int32_t index;
    void *data;
};

struct vpi_function {
    int32_t type, result;
    const char *name;
    int32_t (*call)(void *), (*compile)(void *), (*size)(void *);
    void *data;
};

vpiHandle vpi_register_systf(const struct vpi_function *function);
vpiHandle vpi_register_cb(struct vpi_callback *callback);
vpiHandle vpi_handle(int32_t type, vpiHandle of);
vpiHandle vpi_iterate(int32_t type, vpiHandle of);
vpiHandle vpi_scan(vpiHandle iterator);
int32_t vpi_get(int32_t property, vpiHandle of);
char *vpi_get_str(int32_t property, vpiHandle of);
void vpi_get_value(vpiHandle of, struct vpi_value *value);
vpiHandle vpi_put_value(vpiHandle to, struct vpi_value *value, struct vpi_time *when, int32_t flags);
int32_t vpi_put_userdata(vpiHandle call, void *data);
void *vpi_get_userdata(vpiHandle call);

#endif
