#include <arm_sme.h>
#include <stdio.h>

/* Never called: no function here leaves a lazy save pending. */
void __arm_tpidr2_save(void) {}
/* LLVM 19 saves this for an unwinder, and expects the routine to keep every register but x0. */
__asm__(".globl __arm_get_current_vg\n__arm_get_current_vg: ret");

static uint8_t source[8 * 256], copy[8 * 256];

__attribute__((noinline)) void load_rows(const uint8_t *from) __arm_streaming __arm_out("za") {
  svzero_za();
  for (int row = 0; row < 8; row++) svldr_vnum_za(0, from, row);
}

__attribute__((noinline)) uint64_t store_rows(uint8_t *to) __arm_streaming_compatible __arm_in("za") {
  for (int row = 0; row < 8; row++) svstr_vnum_za(7 - 2 * row, to, row);
  return svcntsb();
}

__arm_new("za") __attribute__((noinline)) uint64_t reverse_rows(void) {
  load_rows(source);
  return store_rows(copy);
}

__attribute__((noinline)) uint32_t hash(const uint8_t *bytes, int count) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) sum += bytes[i] * (i | 1);
  return sum;
}

int main(void) {
  for (unsigned i = 0; i < sizeof source; i++) source[i] = i * i >> 3;
  uint64_t bytes = reverse_rows();
  printf("%lu bytes, %08x\n", bytes, hash(copy, sizeof copy));
}
