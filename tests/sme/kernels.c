// Whole kernels. kernels_main.c checks them against plain C.
#include "kernels.h"

#define MULTIPLY multiply_bytes
#include "multiply.h"

// The same product, through 16-bit lanes and 64-bit tiles.
void multiply_widened(const int8_t *a, const int8_t *b, int32_t *c, uint64_t n, uint64_t k) STREAMING __arm_out("za") {
  for (uint64_t row = 0; row < n; row += svcntd())
    for (uint64_t column = 0; column < n; column += svcntd()) {
      svbool_t rows = svwhilelt_b16(4 * row, 4 * n), columns = svwhilelt_b16(4 * column, 4 * n), kept = svwhilelt_b64(column, n);
      svzero_za();
      for (uint64_t i = 0; i < k; i++)
        svmopa_za64_m(5, rows, columns, svld1sb_s16(rows, a + 4 * (i * n + row)), svld1sb_s16(columns, b + 4 * (i * n + column)));
      for (uint64_t i = 0; i < svcntd() && row + i < n; i++)
        svst1w(kept, c + (row + i) * n + column, svread_hor_za64_m(svundef_s64(), kept, 5, i));
    }
}

__arm_new("za") __arm_locally_streaming void transpose(const uint16_t *from, uint16_t *to, uint32_t n) {
  svbool_t lanes = svwhilelt_b16(0u, n);
  for (uint32_t i = 0; i < n; i++) svld1_hor_za16(1, i, lanes, from + i * n);
  for (uint32_t i = 0; i < n; i++) svst1(lanes, to + i * n, svread_ver_za16_m(svundef_u16(), lanes, 1, i));
}

// c = a * b - b * a as outer products of pairs of halves.
void outer_halves(const __fp16 *a, const __fp16 *b, float *c) STREAMING __arm_out("za") {
  svbool_t all = svptrue_b8();
  svzero_za();
  svmopa_za32_m(0, all, all, svld1(all, a), svld1(all, b));
  svmops_za32_m(0, all, all, svld1(all, b), svld1(all, a));
  for (uint32_t i = 0; i < svcntw(); i++) svst1_hor_vnum_za32(0, 0, all, c, i);
}

#define TEN(F, tens) F(tens) F(tens + 1) F(tens + 2) F(tens + 3) F(tens + 4) F(tens + 5) F(tens + 6) F(tens + 7) F(tens + 8) F(tens + 9)
#define VNUMS(F) TEN(F, -40) TEN(F, -30) TEN(F, -20) TEN(F, -10) TEN(F, 0) TEN(F, 10) TEN(F, 20) TEN(F, 30) F(40)
#define ROWS(name, mode, access) void name(uint32_t slice, char *base, int64_t v) mode __arm_inout("za") { access }

#define STORE(k) svstr_vnum_za(slice, base, k);
#define LOAD(k) svldr_vnum_za(slice, base, k);
#define STORE_AFTER(k) svstr_vnum_za(slice, base, v + k);
#define STORE_EXPANDED(k) svstr_za(slice + k, base + (k) * (int64_t)svcntsb());
#define STORE_ALONE(k) case k: svstr_vnum_za(slice, base, k); __asm__ volatile("// " #k); break;
ROWS(store_rows, STREAMING, VNUMS(STORE))
ROWS(load_rows, , VNUMS(LOAD))
ROWS(store_rows_after, COMPATIBLE, VNUMS(STORE_AFTER))
ROWS(store_expanded, STREAMING, VNUMS(STORE_EXPANDED))
ROWS(store_expanded_outside, , VNUMS(STORE_EXPANDED))
ROWS(store_one_row, COMPATIBLE, switch (v) { VNUMS(STORE_ALONE) })

// Outside streaming mode, svcntb() is not the length of a row.
__attribute__((target("sve"))) ROWS(store_after_vector, , svstr_za(slice + 1, base + svcntb());)

// Each mode calls each other, with floats and vectors live across the change.
#define CALLS(name, before, after)                                     \
  before float name(float x, Floats v) after {                         \
    Floats w = normal_callee(x, v);                                    \
    return streaming_callee(w[0], 0.0) + compatible_callee(x) + v[0] + x; \
  }
CALLS(from_normal, , )
CALLS(from_streaming, , STREAMING)
CALLS(from_locally_streaming, __arm_locally_streaming, )
CALLS(from_both, __arm_locally_streaming, COMPATIBLE)
float from_compatible(float x) COMPATIBLE { return streaming_callee(normal_scalar(x), 0.0) + x; }
float through_pointer(float (*callee)(float, double) STREAMING, float x) { return callee(x, 2.0) + x; }
float with_repeated_vectors(Floats v) { return streaming_sum(v, v, (Floats){})[1]; }
__arm_locally_streaming float with_vector_across_call(const Floats *p) {
  Floats v = *p * *p;
  return (v + normal_scalar(v[1]))[2];
}
// The registers of inline assembly are neither arguments nor results.
__arm_locally_streaming long with_named_register(long a) {
  register long value __asm__("x0") = a + 1;
  __asm__ volatile("lsl %0, %0, #1" : "+r"(value));
  return value + 5;
}
float in_tail_position(float x) STREAMING { return normal_scalar(x); }
int mode(void) COMPATIBLE { return __arm_in_streaming_mode(); }
void fill(char *to, int byte, uint64_t count) STREAMING { __builtin_memset(to, byte, count); }

// ZA must survive callees that use it for themselves.
__arm_new("za") __attribute__((weak)) void clobber_za(void) { svzero_za(); }
void keep_za(void) STREAMING __arm_inout("za") { clobber_za(); }
__arm_new("za") void copy_through_za(char *from, char *to) {
  load_rows(0, from, 0);
  clobber_za();
  keep_za();
  store_one_row(0, to, 40);
}
