/* Calls each trap on the same inputs, and prints a hash of what it stored. */
#include "inputs.h"

static void try(const char *name, void (*function)(const void *, void *)) {
  uint64_t state = SEED, hash = 0;
  for (int round = 0; round < 400; round++) {
    static _Alignas(128) uint32_t in[32], out[32];
    fill(in, sizeof in, round, &state);
    memset(out, 0, sizeof out);
    function(in, out);
    for (int at = 0; at < 32; at++) {
      hash = (hash ^ out[at]) * 0x100000001b3ull;
      hash ^= hash >> 29;
    }
  }
  printf("%s:%016llx\n", name, (unsigned long long)hash);
}

#define CASE(name) void name(const void *, void *); try(#name, name);
int main(void) {
#include "cases.h"
}
