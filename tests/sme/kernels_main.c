#include "kernels.h"
#include <assert.h>
#include <stdio.h>
#include <string.h>

#define ZA __arm_inout("za")
void multiply_bytes(const int8_t *, const int8_t *, int32_t *, uint64_t, uint64_t) STREAMING __arm_out("za");
__typeof__(multiply_bytes) multiply_widened;
void transpose(const uint16_t *, uint16_t *, uint32_t), copy_through_za(char *, char *);
void outer_halves(const __fp16 *, const __fp16 *, float *) STREAMING __arm_out("za");
#define ROWS(name) name(uint32_t, char *, int64_t)
void ROWS(store_rows) STREAMING ZA, ROWS(store_expanded) STREAMING ZA, ROWS(store_rows_after) COMPATIBLE ZA;
void ROWS(store_one_row) COMPATIBLE ZA, ROWS(load_rows) ZA, ROWS(store_expanded_outside) ZA, ROWS(store_after_vector) ZA;
float from_normal(float, Floats), from_streaming(float, Floats) STREAMING, from_locally_streaming(float, Floats);
float from_both(float, Floats) COMPATIBLE, from_compatible(float) COMPATIBLE, in_tail_position(float) STREAMING;
float through_pointer(float (*)(float, double) STREAMING, float);
float with_repeated_vectors(Floats), with_vector_across_call(const Floats *);
long with_named_register(long);
int mode(void) COMPATIBLE;
void fill(char *, int, uint64_t) STREAMING;

// qemu 7.2 gets SMOPA into 32-bit tiles wrong, so that kernel is held to clang's build of it.
#define MULTIPLY multiply_by_clang
#include "multiply.h"

#define APART __attribute__((noinline))
static int length, faults;
static uint8_t za[256][256];
static char memory[200 * 256], *const middle = memory + 100 * 256;

// Each callee counts a fault if it is entered in the wrong mode.
#define EXPECT_MODE(wanted) { uint64_t state; __asm__ volatile("mrs %0, svcr" : "=r"(state)); faults += (state & 1) != wanted; }
APART Floats normal_callee(float x, Floats v) { EXPECT_MODE(0) return v * x; }
APART float normal_scalar(float x) { EXPECT_MODE(0) return x * 3; }
APART float streaming_callee(float x, double y) STREAMING { EXPECT_MODE(1) return x + y + 1; }
APART Floats streaming_sum(Floats a, Floats b, Floats c) STREAMING { EXPECT_MODE(1) return a + b + c; }
APART float compatible_callee(float x) COMPATIBLE { return x * 100; }

APART static float either_while_streaming(Floats v) STREAMING { return from_both(2, v) + from_compatible(2) + mode(); }

static void check_modes(void) {
  Floats v = {5, 6, 7, 8};
  assert(from_normal(2, v) == 218 && from_streaming(2, v) == 218 && from_locally_streaming(2, v) == 218);
  assert(from_both(2, v) == 218 && from_compatible(2) == 9 && mode() == 0 && either_while_streaming(v) == 228);
  assert(with_repeated_vectors(v) == 12 && with_vector_across_call(&v) == 157);
  assert(with_named_register(3) == 13);
  assert(through_pointer(streaming_callee, 2) == 7 && in_tail_position(2) == 6 && faults == 0);
  char text[8] = "abcdefg";
  fill(text, 'x', 3);
  assert(!strcmp(text, "xxxdefg"));
}

APART __arm_new("za") static void run_products(int8_t *a, int8_t *b, int32_t *c, int n, __fp16 *x, __fp16 *y, float *z) {
  multiply_widened(a, b, c, n, 3);
  multiply_bytes(a, b, c + n * n, n, 3);
  multiply_by_clang(a, b, c + 2 * n * n, n, 3);
  outer_halves(x, y, z);
}

static void check_products(void) {
  enum { N = 70 };
  static int8_t a[3][N][4], b[3][N][4];
  static int32_t c[3 * N][N];
  static __fp16 x[128], y[128];
  static float z[64 * 64];
  static uint16_t from[128 * 128], to[128 * 128];
  for (int i = 0; i < sizeof a; i++) ((int8_t *)a)[i] = i * 37, ((int8_t *)b)[i] = i * 101 + 5;
  for (int i = 0; i < 128; i++) x[i] = i % 9 - 4, y[i] = i % 5 * 0.5;
  run_products((int8_t *)a, (int8_t *)b, (int32_t *)c, N, x, y, z);
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      int32_t sum = 0;
      for (int k = 0; k < 12; k++) sum += a[k / 4][i][k % 4] * b[k / 4][j][k % 4];
      assert(c[i][j] == sum && c[N + i][j] == c[2 * N + i][j]);
    }
  for (int i = 0; i < length / 2; i += 2)
    for (int j = 0; j < length / 2; j += 2)
      assert(z[i / 2 * length / 4 + j / 2] == x[i] * y[j] + x[i + 1] * y[j + 1] - y[i] * x[j] - y[i + 1] * x[j + 1]);
  int n = length / 2 - 1;
  for (int i = 0; i < n * n; i++) from[i] = i + 1;
  transpose(from, to, n);
  for (int i = 0; i < n * n; i++) assert(to[i] == from[i % n * n + i / n]);
}

enum { SLICE = 3 };

APART __arm_new("za") static void run_rows(int which, int v) {
  for (int row = 0; row < length; row++) svldr_za(row, za[row]);
  switch (which) {
  case 0: store_rows(SLICE, middle, 0); break;
  case 1: store_expanded(SLICE, middle, 0); break;
  case 2: store_expanded_outside(SLICE, middle, 0); break;
  case 3: store_rows_after(SLICE, middle, v); break;
  case 4: store_one_row(SLICE, middle, v); break;
  case 5: store_after_vector(SLICE, middle, 0); break;
  case 6: load_rows(SLICE, middle, 0); break;
  }
  for (int row = 0; row < length; row++) svstr_za(row, za[row]);
}

// Rows `first` to `last` of memory, and no others, get the slices of the same vnum.
static void expect_stored(int which, int v, int first, int last) {
  static const char zeros[256];
  memset(memory, 0, sizeof memory);
  run_rows(which, v);
  for (int row = -100; row < 100; row++)
    assert(!memcmp(middle + row * length, row < first || row > last ? zeros : (char *)za[SLICE + row & length - 1], length));
}

__attribute__((target("sve"))) APART static int vector_length(void) { return svcntb(); }

static void check_rows(void) {
  for (int i = 0; i < sizeof za; i++) ((uint8_t *)za)[i] = 1 + (i * 2654435761u >> 13) % 255;
  for (int which = 0; which < 3; which++) expect_stored(which, 0, -40, 40);
  for (int v = -40; v <= 40; v++) expect_stored(3, v, v - 40, v + 40), expect_stored(4, v, v, v);
  run_rows(5, 0);
  assert(vector_length() != length && !memcmp(middle + vector_length(), za[SLICE + 1], length));
  for (int i = 0; i < sizeof memory; i++) memory[i] = i * 2654435761u >> 11;
  run_rows(6, 0);
  for (int row = 40; row >= -40 && row > 40 - length; row--) assert(!memcmp(middle + row * length, za[SLICE + row & length - 1], length));
  copy_through_za(middle, (char *)za);
  assert(!memcmp((char *)za + 40 * length, middle + 40 * length, length));
}

int main(void) {
  length = svcntsb();
  check_modes(), check_products(), check_rows();
  printf("%d\n", length);
}
