/* Prints one core's one-bit logic operations a second, on vectors of BYTES bytes that stay in registers. */
#include <stdio.h>
#include <time.h>

typedef unsigned long long vector __attribute__((vector_size(BYTES)));

enum { CHAINS = 12, ROUNDS = 50000000 };

#ifdef __x86_64__
#define OPAQUE(value) __asm__ volatile("" : "+v"(value))
#else
#define OPAQUE(value) __asm__ volatile("" : "+w"(value))
#endif

int main(void) {
    vector chains[CHAINS] = {0}, other = {1};
    OPAQUE(other);
    clock_t start = clock();
    for (long round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            vector value = chains[i] ^ other;
            OPAQUE(value);
            chains[i] = value;
        }
    }
    printf("%f\n", 8.0 * BYTES * CHAINS * ROUNDS * CLOCKS_PER_SEC / (clock() - start));
}
