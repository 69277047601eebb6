#include <stdio.h>

static unsigned checksum = 0;

/* A wrong value shows in the output even if it is overwritten later. */
static void note(unsigned value) {
    checksum = checksum * 31u + value;
}

int main(void) {
    unsigned a = 7;
    unsigned b = 35;
    a = a + b;
    note(a);
    printf("%u %u %u\n", a, b, checksum);
    return 0;
}
