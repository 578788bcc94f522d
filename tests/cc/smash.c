#include <stdio.h>

__attribute__((noinline)) void fill(volatile char *bytes, int count) {
  while (count--) *bytes++ = 'x';
}

/* Four bytes too many are noticed only if the array lies next to the canary. */
__attribute__((noinline)) long overflow(int extra) {
  volatile long before = 1, middle = 2;
  char bytes[16];
  volatile long after = 3;
  fill(bytes, sizeof bytes + extra);
  return before + middle + after;
}

int main(int count, char **words) { printf("%ld\n", overflow(4 * count)); }
