// pixels.mir is this file after LLVM's legalizer:
//   gmir cc --target=aarch64-linux-gnu -O2 -emit-mir pixels.c -o pixels.mir
typedef unsigned char bytes __attribute__((vector_size(16)));
typedef unsigned char half_bytes __attribute__((vector_size(8)));
typedef unsigned short words __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef int mask __attribute__((vector_size(16)));

// Four RGBA pixels as ABGR, last pixel first.
bytes mirror(bytes x) { return __builtin_shufflevector(x, x, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0); }

// The left halves of two rows, interleaved and then reversed in pairs.
words weave(words a, words b) { return __builtin_shufflevector(a, b, 9, 1, 8, 0, 11, 3, 10, 2); }

// The rounded mean of two rows.
half_bytes blend(half_bytes a, half_bytes b) {
  words sum = __builtin_convertvector(a, words) + __builtin_convertvector(b, words) + 1;
  return __builtin_convertvector(sum >> 1, half_bytes);
}

// Which depths fail the test; a NaN fails.
mask hidden(floats depth, floats limit) { return ~(depth < limit); }
