/* Seeded inputs, rich in the values at which rewrites go wrong. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SEED 88172645463325252ull

static uint64_t next(uint64_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 7;
  return *state ^= *state << 17;
}

/* Integer limits, and the zeros, infinities, NaNs and ones of the float of that width. */
static uint64_t edge(uint64_t *state, int bits) {
  int mantissa = bits == 64 ? 52 : bits == 32 ? 23 : bits == 16 ? 10 : 3;
  uint64_t sign = 1ull << (bits - 1), infinity = (sign - 1) >> mantissa << mantissa;
  uint64_t values[] = {0, 0, 1, 2, -1, sign - 1, infinity, infinity | 1, (infinity >> 1) & infinity, next(state)};
  uint64_t choice = next(state) >> 8;
  return values[choice % 10] ^ (choice / 10 % 2 ? sign : 0);
}

/* The rounds take turns at each lane width, and every fifth is all random. */
static void fill(void *bytes, int size, int round, uint64_t *state) {
  int width = 1 << round % 4;
  for (int at = 0; at < size; at += width) {
    uint64_t value = round % 5 ? edge(state, 8 * width) : next(state);
    memcpy((char *)bytes + at, &value, width);
  }
}
