/* The routines of mix.c, once each. After the image come a seed, which chooses their order and their data, and the
 * checksum to expect. The result is 0 if that is right.
 */
#include "common.h"

#define run run_mix
#include "mix.c"
#undef run

uint32_t run(void) {
    uint32_t (*left[])(uint32_t) = {walk_list, multiply, scan}, sum = 0;
    seed = after_image[0];
    for (int count = 3; count; count--) {
        int chosen = next_random() % count;
        progress(sum = left[chosen](sum));
        left[chosen] = left[count - 1];
    }
    return sum ^ after_image[1];
}
