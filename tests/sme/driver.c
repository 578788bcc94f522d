// Runs each of CASES on the same inputs and ZA, and prints a hash of what it leaves in its output and in ZA.
#include <arm_sme.h>
#include <stdio.h>
#include <string.h>

typedef void Case(const void *, void *) __arm_streaming __arm_inout("za");
#define CASE(name) Case name;
CASES
#undef CASE

enum { BYTES = 2048, ROUNDS = 8 };
static _Alignas(16) uint64_t in[BYTES / 8], out[BYTES / 8], za[256 * 256 / 8];

// Random bits, small numbers, or floats of moderate size at every width.
static void fill(uint64_t *words, size_t count, int round) {
  uint64_t state = 88172645463325252ull + round;
  for (size_t i = 0; i < count; i++) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    uint64_t small = state & 0x0003000100030001ull & (round % 8 == 1 ? -1 : 3);
    words[i] = round % 4 == 0 ? state : round % 4 == 1 ? small : (state & 0x80ff80ff80ff80ffull) | 0x4000400040004000ull;
  }
}

static uint64_t mix(uint64_t hash, const uint64_t *words, size_t count) {
  for (size_t i = 0; i < count; i++) hash = (hash ^ words[i]) * 0x100000001b3ull, hash ^= hash >> 29;
  return hash;
}

__arm_new("za") __attribute__((noinline)) static void call(Case *function, uint32_t rows) {
  for (uint32_t row = 0; row < rows; row++) svldr_za(row, (char *)za + row * svcntsb());
  function(in, out);
  for (uint32_t row = 0; row < rows; row++) svstr_za(row, (char *)za + row * svcntsb());
}

static void try(const char *name, Case *function) {
  uint64_t hash = 0, rows = strncmp(name, "za_", 3) ? 0 : svcntsb();
  for (int round = 0; round < ROUNDS; round++) {
    fill(in, BYTES / 8, round), fill(za, rows * rows / 8, round), memset(out, 0, BYTES);
    call(function, rows);
    hash = mix(mix(hash, out, BYTES / 8), za, rows * rows / 8);
  }
  printf("%s %016llx\n", name, (unsigned long long)hash);
  fflush(stdout);
}

int main(void) {
#define CASE(name) try(#name, name);
  CASES
}
