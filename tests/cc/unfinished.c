#include <arm_sme.h>

/* Its MIR has an address and a scalable load, each of which LLVM 19 prints in a way that it cannot read. */
void tuple(float *p, long i) __arm_streaming {
  svbool_t all = svptrue_b32();
  svfloat32_t first = *(svfloat32_t *)(p + 4);
  svst2(all, p + i, svcreate2(first, first));
}

/* SME brings arithmetic on halves with it in LLVM 22, but not in 19. */
_Float16 halves(_Float16 a, _Float16 b) __arm_streaming { return a - b; }
