/* Runs three builds of each function on the same registers and memory: ours, and two of LLVM's that fill undefined
   bits differently. A bit on which those two ever differ is undefined; every other must be the same in ours. */
#include "inputs.h"

enum { WINDOW = 1024, ROUNDS = 200 };
typedef struct {
  _Alignas(16) uint64_t x[8], q[8][2], memory[WINDOW / 8];
} State;
enum { WORDS = sizeof(State) / 8 };

static _Alignas(WINDOW) char arena[1 << 26];
static char *const window = arena + sizeof arena / 2;

#define REGISTERS(op) \
  op " x0, x1, [x19]\n" op " x2, x3, [x19, 16]\n" op " x4, x5, [x19, 32]\n" op " x6, x7, [x19, 48]\n" \
  op " q0, q1, [x19, 64]\n" op " q2, q3, [x19, 96]\n" op " q4, q5, [x19, 128]\n" op " q6, q7, [x19, 160]\n"
void call(State *, void (*)(void));
__asm__(".text\ncall: stp x19, lr, [sp, -16]!\nmov x19, x0\nmov x9, x1\n"
        REGISTERS("ldp") "blr x9\n" REGISTERS("stp") "ldp x19, lr, [sp], 16\nret");

/* `pointers` and `results` list registers, as in "x0 q1 ". `is_tame` keeps NaNs and infinities out. */
static void compare(void (*builds[3])(void), const char *name, const char *pointers, const char *results, int is_tame) {
  uint64_t seed = SEED, wrong[WORDS] = {0}, undefined[WORDS] = {0};
  for (int round = 0; round < ROUNDS; round++) {
    State in = {0}, out[3];
    int size = *pointers ? sizeof in : sizeof in - WINDOW;
    fill(&in, size, round, &seed);
    for (int at = 0; is_tame && at < size / 8; at++)
      ((uint64_t *)&in)[at] = (next(&seed) & 0x83ff83ff83ff83ffull) | 0x3c003c003c003c00ull;
    /* Beside a pointer, an integer may be an index. */
    for (int at = 0; *pointers && at < 8; at++) in.x[at] = next(&seed) % 61;
    for (const char *p = pointers; *p; p += 3) in.x[p[1] - '0'] = (uint64_t)window + WINDOW / 2 + 16 * (next(&seed) % 3);
    for (int build = 0; build < 3; build++) {
      out[build] = in;
      memcpy(window, in.memory, WINDOW);
      call(&out[build], builds[build]);
      memcpy(out[build].memory, window, WINDOW);
    }
    for (int at = 0; at < size / 8; at++) {
      wrong[at] |= ((uint64_t *)&out[0])[at] ^ ((uint64_t *)&out[1])[at];
      undefined[at] |= ((uint64_t *)&out[2])[at] ^ ((uint64_t *)&out[1])[at];
    }
  }
  State seen = {0};
  memset(seen.memory, -1, WINDOW);
  for (const char *r = results; *r; r += 3) {
    int bytes = *r == 'q' ? 16 : *r == 'd' || *r == 'x' ? 8 : *r == 'h' ? 2 : *r == 'b' ? 1 : 4;
    memset(*r == 'x' || *r == 'w' ? &seen.x[r[1] - '0'] : seen.q[r[1] - '0'], -1, bytes);
  }
  uint64_t differs = 0;
  for (int at = 0; at < WORDS; at++) differs |= wrong[at] & ~undefined[at] & ((uint64_t *)&seen)[at];
  printf("%s %s\n", differs ? "wrong" : "right", name);
  fflush(stdout);
}

#define CASE(n, ...) { \
  void ours_##n(void), first_##n(void), second_##n(void); \
  void (*builds[3])(void) = {ours_##n, first_##n, second_##n}; \
  compare(builds, __VA_ARGS__); }
int main(void) {
#include "cases.h"
}
