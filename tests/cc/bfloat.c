#include <arm_sme.h>
#include <stdio.h>

#define KERNEL(name) __attribute__((noinline)) void name(const __bf16 *from, float *to) __arm_streaming __arm_inout("za")

KERNEL(products) {
  svbool_t all = svptrue_b16();
  svbfloat16_t x = svld1(all, from), y = svsel(svwhilelt_b16(0, 5), svld1(all, from + 3), svdup_bf16(1.5));
  svmopa_za32_m(0, all, all, x, y);
  svmops_za32_m(0, all, all, y, svzip1(x, y));
}

/* In MIR its two products look alike. */
KERNEL(mixed) {
  svbool_t all = svptrue_b16();
  svbfloat16_t x = svld1(all, from);
  svmopa_za32_m(0, all, all, x, x);
  svmopa_za32_m(0, all, all, svreinterpret_f16(x), svreinterpret_f16(x));
}

KERNEL(first_row) { svst1_hor_za32(0, 0, svptrue_b32(), to); }

/* Never called: no function here leaves a lazy save pending. */
void __arm_tpidr2_save(void) {}

__arm_new("za") __attribute__((noinline)) void run(const __bf16 *from, float *to) {
  products(from, to), mixed(from, to), first_row(from, to);
}

int main(void) {
  static __bf16 from[256] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  static float to[64];
  run(from, to);
  printf("%g %g %g %g\n", to[0], to[1], to[2], to[3]);
}
