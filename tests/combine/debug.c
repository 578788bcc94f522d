// Named values that combines fold away, share or move.
typedef short shorts __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef int ints __attribute__((vector_size(16)));

unsigned hash(const unsigned char *bytes, int count) {
  unsigned sum = 5381;
  while (count--) {
    unsigned char byte = *bytes++;
    unsigned scaled = sum * 33;
    unsigned field = (scaled >> 7) & 31;
    sum = (scaled ^ byte) + field;
  }
  return sum;
}

void copy(signed char *to, const short *from, long count) {
  for (long at = 0; at < count; at++) {
    short narrow = from[3 * at];
    int wide = narrow;
    int clamped = wide < -128 ? -128 : wide > 127 ? 127 : wide;
    signed char *slot = to + 5 * at;
    *slot = clamped;
  }
}

shorts turn(shorts a, shorts b) {
  shorts zipped = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  shorts halved = zipped >> 1;
  shorts reversed = __builtin_shufflevector(halved, halved, 7, 6, 5, 4, 3, 2, 1, 0);
  return reversed;
}

ints choose(floats x, float limit, ints a, ints b) {
  floats limits = {limit, limit, limit, limit};
  ints is_below = x < limits;
  ints kept = a & is_below, other = b & ~is_below;
  return kept | other;
}
