// The support routines of the SME ABI that the tests need, which older C runtimes lack.
.arch armv8-a+sme

// Moves every row of ZA to or from the buffer of the TPIDR2 block at \block.
.macro rows move, block
  ldr x16, [\block]
  ldrh w17, [\block, #8]
  mov w15, #0
1:
  \move za[w15, 0], [x16]
  addsvl x16, x16, #1
  add w15, w15, #1
  cmp w15, w17
  b.lo 1b
  ret
.endm

.globl __arm_tpidr2_save, __arm_tpidr2_restore, __arm_sc_memset
__arm_tpidr2_save:
  mrs x14, tpidr2_el0
  rows str, x14
__arm_tpidr2_restore:
  rows ldr, x0

__arm_sc_memset:
  cbz x2, 1f
  sub x2, x2, #1
  strb w1, [x0, x2]
  b __arm_sc_memset
1:
  ret
