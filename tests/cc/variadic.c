#include <stdarg.h>
#include <stdio.h>

/* Twelve integers are more than the registers hold. */
__attribute__((noinline)) long sum(double *real, int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  long total = 0;
  while (count--) total += va_arg(arguments, int);
  *real = 3 * va_arg(arguments, double);
  va_end(arguments);
  return total;
}

int main(void) {
  double real;
  long total = sum(&real, 12, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 2.5);
  printf("%ld %g\n", total, real);
}
