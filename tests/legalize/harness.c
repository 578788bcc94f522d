/* Runs each function of gmir's beside SelectionDAG's, and prints the name of each pair that differs. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef void Function(const void *in, void *out);
struct Case {
  const char *name;
  Function *ours, *theirs;
  int bits, lanes, is_float;
};
#include "cases.h"

typedef unsigned __int128 Wide;
static uint64_t state = 1;

static uint64_t draw(void) {
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

/* Mostly the values at which arithmetic changes its behaviour. */
static Wide edge(int bits, int is_float) {
  Wide noise = (Wide)draw() << 64 | draw(), top = (Wide)1 << (bits - 1), sign = draw() % 2 ? top : 0;
  int fraction = bits == 16 ? 10 : bits == 32 ? 23 : bits == 64 ? 52 : 112;
  Wide unit = (Wide)1 << fraction, ones = unit - 1;
  switch (draw() % 8 + 8 * is_float) {
  case 0: return draw() % 3;
  case 1: return -(Wide)(draw() % 3);
  case 2: return top + draw() % 3 - 1;
  case 3: return ((Wide)1 << draw() % bits) - draw() % 2;
  case 4: return noise >> draw() % 128;
  case 8: return sign | draw() % 2;
  case 9: return sign | (top - unit) | (draw() % 2 ? noise & ones : 0);
  case 10: case 11: return sign | (top / 2 + (draw() % 12 - 2) * unit) | (noise & ones);
  case 12: return sign | (top / 2 + ((8 << draw() % 5) - 2 - draw() % 2) * unit) % top | (draw() % 2 ? ones : 0);
  case 13: return sign | (top / 2 + draw() % 3 * unit) | (noise & 7) << (fraction - 3);
  default: return noise;
  }
}

static void put(unsigned char *bytes, int at, int bits, Wide value) {
  if (bits % 8 == 0) {
    memcpy(bytes + at / 8, &value, bits / 8);
    return;
  }
  for (int i = 0; i < bits; i++)
    bytes[(at + i) / 8] |= (value >> i & 1) << (at + i) % 8;
}

int main(void) {
  for (const struct Case *c = cases; c->name; c++) {
    /* Every pair of bytes is tried. */
    int is_exhaustive = c->bits == 8 && exhaustive, rounds = is_exhaustive ? 65536 / c->lanes + 1 : 60;
    for (int round = 0; round < rounds; round++) {
      _Alignas(16) unsigned char in[768] = {0}, ours[512], theirs[512];
      for (int operand = 0; operand < 3; operand++)
        for (int lane = 0; lane < c->lanes; lane++) {
          Wide value = is_exhaustive ? (round * c->lanes + lane) >> 8 * operand : edge(c->bits, c->is_float);
          put(in + 256 * operand, lane * c->bits, c->bits, value);
        }
      memset(ours, 0xa5, sizeof ours), memset(theirs, 0xa5, sizeof theirs);
      c->ours(in, ours), c->theirs(in, theirs);
      if (memcmp(ours, theirs, sizeof ours)) {
        int at = 0;
        while (ours[at] == theirs[at])
          at++;
        printf("%s: byte %d is %02x, not %02x, in round %d\n", c->name, at, ours[at], theirs[at], round);
        break;
      }
    }
  }
}
