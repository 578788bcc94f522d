/* What the legalizer turns into addresses, calls and particular instructions. */
#include <arm_neon.h>

typedef unsigned long Word;
typedef unsigned __int128 Wide;
#define APART __attribute__((noinline))
void show(Word);

static void show_wide(Wide x) { show(x), show(x >> 64); }
#define SHOW_BITS(x) ({ __auto_type value = (x); Wide bits = 0; __builtin_memcpy(&bits, &value, sizeof value); show_wide(bits); })

static int local[8] = {1, 2, 3, 4, 5, 6, 7, 8};
extern int missing __attribute__((weak));
volatile Word seed = 0x9e3779b97f4a7c15;

APART Word globals(int i) { return local[5] + local[i]++ + (&missing ? 100 : 0); }

APART Word stack(int n) {
  Word sum = 0;
  for (int round = 1; round < 3; round++) {
    _Alignas(64) volatile char bytes[n * round];
    bytes[n - 1] = n;
    __builtin_prefetch((char *)bytes, 1, 2);
    sum += bytes[n - 1] + (Word)bytes % 64;
  }
  return sum;
}

APART void *fill(char *to, int byte, Word n) { return __builtin_memset(to, byte, n); }
APART char copy(char *to, char *from, Word n) {
  __builtin_memcpy(to, from, n), __builtin_memmove(to + 1, to, n - 1);
  return to[n - 1];
}

APART float sine(float x) { return __builtin_sinf(x); }
APART double power(double x, int n) { return __builtin_powi(x, n) + __builtin_lround(x); }
APART double split(double x, int *exponent) { return __builtin_frexp(x, exponent); }
APART _BitInt(200) huge(_BitInt(200) x, int n) { return (x * -12345678901234567890123456789012345678901234567wb) >> n; }

#define ATOMICS(T) ({ \
  static T cell = 77; \
  T expected = 5; \
  show(__atomic_fetch_sub(&cell, seed, __ATOMIC_RELAXED)), show(__atomic_fetch_and(&cell, ~6, __ATOMIC_ACQUIRE)); \
  show(__atomic_exchange_n(&cell, -3, __ATOMIC_RELEASE)), show(__atomic_fetch_max(&cell, 2, __ATOMIC_SEQ_CST)); \
  for (int i = 0; i < 2; i++) \
    show(__atomic_compare_exchange_n(&cell, &expected, -9, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)), show(expected); })

APART void atomics(void) {
  ATOMICS(signed char), ATOMICS(unsigned short), ATOMICS(long);
  static Wide pair = (Wide)3 << 70 | 1;
  show_wide(__sync_val_compare_and_swap(&pair, (Wide)3 << 70 | 1, (Wide)seed << 60));
  show_wide(__sync_val_compare_and_swap(&pair, 0, 1));
}

APART void neon(int16x8_t x, uint8x16_t y) {
  SHOW_BITS(vqrshrun_n_s16(x, 3)), SHOW_BITS(vqshrn_n_s16(x, 5)), SHOW_BITS(vqshluq_n_s16(x, 2));
  SHOW_BITS(vsliq_n_u8(y, vrhaddq_u8(y, vabdq_u8(y, vdupq_n_u8(90))), 3)), SHOW_BITS(vqmovn_s16(vabsq_s16(x)));
  SHOW_BITS(vmull_s16(vget_low_s16(x), vget_high_s16(x))), SHOW_BITS(vpaddlq_u8(y));
  show(vaddvq_s16(x)), show(vaddlvq_s16(x)), show(vaddlvq_u8(y)), show(vminvq_s16(x)), show(vmaxvq_u8(y));
}

int main(void) {
  char bytes[80];
  int exponent;
  show(globals(seed & 7)), show(globals(5)), show(stack(seed % 50 + 5000));
  show((char *)fill(bytes, seed, 40) - bytes), show(copy(bytes + 40, bytes, seed % 30 + 2));
  SHOW_BITS(sine(seed % 7)), SHOW_BITS(power(seed % 9 + 0.5, 3)), SHOW_BITS(split(seed, &exponent)), show(exponent);
  show_wide(huge((long)seed, 0)), show_wide(huge((long)seed, 75));
  atomics();
  uint64x2_t noise = {seed, seed * seed};
  neon((int16x8_t)noise, (uint8x16_t)noise);
}
