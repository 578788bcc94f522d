// One case for each intrinsic, lane size and form of operand. Cases whose names start with za_ also have ZA compared.
#include <arm_sme.h>

#define CASE(name) void name(const char *in, char *out) __arm_streaming __arm_inout("za")
#define AT(T, index) ((const T##_t *)(in + 256 * (index)))
#define LOAD(T, index) svld1(svptrue_b8(), AT(T, index))
#define MASK(index) svcmpne(svptrue_b8(), svand_x(svptrue_b8(), LOAD(uint8, index), 3), 0)
// Three vectors, two scalars and two predicates; only the lanes of `kept` are stored.
#define WITH(name, T, ...)                                             \
  CASE(name) {                                                         \
    sv##T##_t a = LOAD(T, 0), b = LOAD(T, 1), c = LOAD(T, 2);          \
    T##_t x = *AT(T, 3), y = *AT(T, 4), *to = (T##_t *)out;            \
    svbool_t p = MASK(5), q = MASK(6), all = svptrue_b8();             \
    int32_t n = *AT(uint8, 7);                                         \
    __VA_ARGS__;                                                       \
  }
#define VECTOR(name, T, kept, value) WITH(name##_##T, T, svst1(kept, to, value))
#define SCALAR(name, T, value) WITH(name##_##T, T, *(__typeof__(value) *)out = value)
#define PREDICATE(name, T, value) WITH(name##_##T, T, *(svbool_t *)out = value)

#define WIDE(F, ...) F(int32, __VA_ARGS__) F(uint64, __VA_ARGS__)
#define SIGNED(F, ...) F(int8, __VA_ARGS__) F(int16, __VA_ARGS__) F(int32, __VA_ARGS__) F(int64, __VA_ARGS__)
#define INTEGERS(F, ...) F(int8, __VA_ARGS__) F(uint16, __VA_ARGS__) WIDE(F, __VA_ARGS__)
#define FLOATS(F, ...) F(float16, __VA_ARGS__) F(float32, __VA_ARGS__) F(float64, __VA_ARGS__)
#define EVERY(F, ...) INTEGERS(F, __VA_ARGS__) FLOATS(F, __VA_ARGS__)

#define MASKED(T, name, op, ...) VECTOR(name##_m, T, all, sv##op##_m(p, __VA_ARGS__)) VECTOR(name##_x, T, p, sv##op##_x(p, __VA_ARGS__))
#define BINARY(T, op) MASKED(T, op, op, a, b)
#define TERNARY(T, op) MASKED(T, op, op, a, b, c)
#define IMMEDIATE(T, op, k, name) MASKED(T, op##_##name, op, a, (T##_t)k)
#define SHIFT(T, op) MASKED(T, op##_by3, op, a, 3) MASKED(T, op, op, a, n & 7)
#define UNARY(T, op) VECTOR(op##_m, T, all, sv##op##_m(a, p, b)) VECTOR(op##_z, T, all, sv##op##_z(p, b)) VECTOR(op##_x, T, p, sv##op##_x(p, b))
#define PLAIN(T, op, ...) VECTOR(op, T, all, sv##op(__VA_ARGS__))
#define COMPARE(T, op) PREDICATE(op, T, sv##op(p, a, b)) PREDICATE(op##_0, T, sv##op(p, a, (T##_t)0)) PREDICATE(op##_16, T, sv##op(p, a, (T##_t)16))
#define REDUCE(T, op) SCALAR(op, T, sv##op(p, a))

EVERY(BINARY, add) EVERY(BINARY, sub) EVERY(BINARY, subr) EVERY(BINARY, mul) EVERY(BINARY, abd)
EVERY(BINARY, max) EVERY(BINARY, min) WIDE(BINARY, div) WIDE(BINARY, divr) FLOATS(BINARY, div) FLOATS(BINARY, divr)
INTEGERS(BINARY, and) INTEGERS(BINARY, orr) INTEGERS(BINARY, eor) INTEGERS(BINARY, bic) INTEGERS(BINARY, mulh)
INTEGERS(BINARY, qadd) INTEGERS(BINARY, qsub) INTEGERS(BINARY, hadd) INTEGERS(BINARY, rhadd) WIDE(BINARY, addp)
FLOATS(BINARY, maxnm) FLOATS(BINARY, minnm) FLOATS(BINARY, mulx)
EVERY(TERNARY, mla) EVERY(TERNARY, mls) EVERY(TERNARY, mad) EVERY(TERNARY, msb)
FLOATS(TERNARY, nmla) FLOATS(TERNARY, nmls) FLOATS(TERNARY, nmad) FLOATS(TERNARY, nmsb)
#define CONSTANTS(T, op) VECTOR(op##_7, T, p, sv##op##_x(p, a, 7)) VECTOR(op##_n3, T, p, sv##op##_x(p, a, (T##_t) - 3)) \
  VECTOR(op##_200, T, p, sv##op##_x(p, a, (T##_t)200)) VECTOR(op##_768, T, p, sv##op##_x(p, a, (T##_t)768))
EVERY(CONSTANTS, add) INTEGERS(CONSTANTS, sub) INTEGERS(CONSTANTS, subr) INTEGERS(CONSTANTS, mul) INTEGERS(CONSTANTS, max)
INTEGERS(CONSTANTS, min) INTEGERS(CONSTANTS, and) INTEGERS(CONSTANTS, eor) INTEGERS(CONSTANTS, qsub)
INTEGERS(SHIFT, lsl) SIGNED(SHIFT, asr) SHIFT(uint16, lsr) MASKED(int32, asrd, asrd, a, 5)
SIGNED(UNARY, abs) SIGNED(UNARY, neg) SIGNED(UNARY, qabs) UNARY(int16, qneg) WIDE(UNARY, not) WIDE(UNARY, cnot) WIDE(UNARY, rbit)
UNARY(uint16, clz) UNARY(uint32, cnt) WIDE(UNARY, revb) WIDE(UNARY, revh) UNARY(int64, revw) WIDE(UNARY, extb) WIDE(UNARY, exth)
UNARY(int64, extw) UNARY(uint64, extw) FLOATS(UNARY, abs) FLOATS(UNARY, neg) FLOATS(UNARY, sqrt) UNARY(float32, recpx)
UNARY(float32, rinta) UNARY(float32, rinti) UNARY(float32, rintm) UNARY(float32, rintn) UNARY(float32, rintp) UNARY(float32, rintx)
UNARY(float32, rintz) FLOATS(PLAIN, recpe, a) FLOATS(PLAIN, rsqrte, a) FLOATS(PLAIN, recps, a, b) FLOATS(PLAIN, rsqrts, a, b)
EVERY(COMPARE, cmpeq) EVERY(COMPARE, cmpne) EVERY(COMPARE, cmpgt) EVERY(COMPARE, cmpge) EVERY(COMPARE, cmplt) EVERY(COMPARE, cmple)
COMPARE(float32, cmpuo) COMPARE(float32, acgt) COMPARE(float32, acge)
EVERY(REDUCE, addv) EVERY(REDUCE, maxv) EVERY(REDUCE, minv) WIDE(REDUCE, andv) WIDE(REDUCE, orv) WIDE(REDUCE, eorv)
FLOATS(REDUCE, maxnmv) FLOATS(REDUCE, minnmv)
EVERY(PLAIN, sel, p, a, b) INTEGERS(PLAIN, zip1, a, b) WIDE(PLAIN, zip2, a, b) WIDE(PLAIN, uzp1, a, b) WIDE(PLAIN, uzp2, a, b)
WIDE(PLAIN, trn1, a, b) WIDE(PLAIN, trn2, a, b) INTEGERS(PLAIN, rev, a) INTEGERS(PLAIN, splice, p, a, b) INTEGERS(PLAIN, ext, a, b, 1)
EVERY(PLAIN, insr, a, x) INTEGERS(PLAIN, qadd, a, b) INTEGERS(PLAIN, qsub, a, b) PLAIN(uint16, tbl, a, b)
PLAIN(int32, dot, a, LOAD(int8, 1), LOAD(int8, 2)) PLAIN(uint64, dot, a, LOAD(uint16, 1), LOAD(uint16, 2))
PLAIN(int32, unpklo, LOAD(int16, 0)) PLAIN(uint16, unpkhi, LOAD(uint8, 0))
PLAIN(int8, dup_s8, x) PLAIN(int32, dup_s32, x + y) PLAIN(float16, dup_f16, x) PLAIN(float32, dup_f32, 1.5f) PLAIN(float64, dup_f64, 0.1)
PLAIN(int16, dup_s16_m, a, p, x + 1) PLAIN(float32, dup_f32_m, a, p, x)
PLAIN(int8, index_s8, -3, 2) PLAIN(int16, index_s16, 5, x) PLAIN(int32, index_s32, x, -16) PLAIN(int64, index_s64, x, 16)
PLAIN(float32, cvt_f32_s32_z, p, LOAD(int32, 0)) PLAIN(float16, cvt_f16_u16_z, p, LOAD(uint16, 0))
PLAIN(int64, cvt_s64_f64_z, p, LOAD(float64, 0)) PLAIN(uint32, cvt_u32_f32_z, p, LOAD(float32, 0))
PLAIN(float32, cvt_f32_f16_z, p, LOAD(float16, 0)) PLAIN(float32, cvt_f32_f64_z, p, LOAD(float64, 0))
PLAIN(float32, reinterpret_f32, LOAD(int8, 0) + LOAD(int8, 1))
FLOATS(PLAIN, mla_lane, a, b, c, 1) FLOATS(PLAIN, mls_lane, a, b, c, 0) FLOATS(PLAIN, mul_lane, a, b, 1) WIDE(PLAIN, mla_lane, a, b, c, 1)
WIDE(PLAIN, mls_lane, a, b, c, 1) WIDE(PLAIN, mul_lane, a, b, 0) WIDE(PLAIN, clamp, a, b, c)
#define LONG(op, ...) PLAIN(int32, op, __VA_ARGS__ LOAD(int16, 2)) PLAIN(uint16, op, __VA_ARGS__ LOAD(uint8, 2))
#define LONGER(op, ...) PLAIN(int32, op, __VA_ARGS__ LOAD(int16, 1), LOAD(int16, 2)) PLAIN(uint16, op, __VA_ARGS__ LOAD(uint8, 1), LOAD(uint8, 2))
LONGER(addlb) LONGER(addlt) LONGER(sublb) LONGER(sublt) LONGER(mullb) LONGER(mullt) LONGER(mlalb, a,) LONGER(mlalt, a,) LONG(addwb, a,) LONG(addwt, a,)
PLAIN(int16, shrnb, LOAD(int32, 1), 16) PLAIN(int16, shrnt, a, LOAD(int32, 1), 3) PLAIN(int8, rshrnb, LOAD(int16, 1), 1) PLAIN(int8, rshrnt, a, LOAD(int16, 1), 8)
PLAIN(float32, mla_lane_f32, a, b, svdup_f32(x), 3) PLAIN(int16, qxtnb, LOAD(int32, 1)) PLAIN(uint8, qxtnt, a, LOAD(uint16, 1)) PLAIN(uint32, qxtunb, LOAD(int64, 1))
EVERY(REDUCE, lasta) EVERY(REDUCE, lastb) PLAIN(int8, ld1rq, p, AT(int8, 1)) PLAIN(float32, ld1rq, p, AT(float32, 1)) PLAIN(int32, ldnt1, p, AT(int32, 1)) WITH(stnt1, int16, svstnt1(p, to, a))
PREDICATE(brka, int8, svbrka_z(p, q)) PREDICATE(brkb, int8, svbrkb_z(p, q))
VECTOR(operators, int32, all, (a * b >> 3 ^ ~c) + (a < b) - c / ((b & 7) | 1) + (n & 1 ? a : b))

// Predicates, counts, and loads and stores with every kind of address.
#define WHILE(T, op, bits) PREDICATE(op##bits, T, sv##op##_b##bits((T##_t)(x & 7), (T##_t)(y & 15)))
WIDE(WHILE, whilelt, 8) WIDE(WHILE, whilelt, 16) WIDE(WHILE, whilele, 32) WIDE(WHILE, whilele, 64) WHILE(uint32, whilelt, 32) WHILE(int64, whilele, 8)
#define LOGIC(op) PREDICATE(op##_b, int8, sv##op##_z(MASK(4), p, q))
LOGIC(and) LOGIC(bic) LOGIC(orr) LOGIC(orn) LOGIC(eor) LOGIC(nand) LOGIC(nor) PREDICATE(not_b, int8, svnot_z(p, q))
PREDICATE(sel_b, int8, svsel(MASK(4), p, q)) PREDICATE(pattern, int8, svptrue_pat_b16(SV_VL3)) PREDICATE(true32, int8, svptrue_b32())
PREDICATE(none, int8, svpfalse()) PREDICATE(dup_b, int8, svdup_b32(n & 1)) PREDICATE(rev_b, int8, svrev_b8(p))
SCALAR(any, int8, svptest_any(p, svcmpeq(q, a, 3))) SCALAR(first, int8, svptest_first(p, q)) SCALAR(last, int8, svptest_last(p, q))
SCALAR(cntp, int8, svcntp_b32(p, q)) SCALAR(counts, int8, svcntb() + 1000 * svcnth() + 77777 * svcntw() * n + (svcntd() * 33 << 40))
SCALAR(cnts, int8, svcntsb() ^ svcntsd() << 20) SCALAR(cnt_pat, int8, svcntw_pat(SV_MUL3))
#define ADDRESSES(T, _) VECTOR(vnum, T, q, svld1_vnum(p, AT(T, 0), 7)) VECTOR(back, T, q, svld1_vnum(p, AT(T, 7), -3)) \
  VECTOR(indexed, T, q, svld1(p, AT(T, 0) + (n & 31))) VECTOR(offset, T, q, svld1(p, AT(T, 0) + 3))                     \
  WITH(store_vnum_##T, T, svst1_vnum(p, to, n & 3, a); svst1_vnum(q, to, 5, b))
EVERY(ADDRESSES, _)
PLAIN(int32, ld1sb_s32, p, AT(int8, 0)) PLAIN(uint16, ld1ub_u16, p, AT(uint8, 0)) PLAIN(int64, ld1sw_s64, p, AT(int32, 0) + n)
WITH(st1b, int32, svst1b(p, (int8_t *)out, a)) WITH(st1h, int64, svst1h_vnum(p, (int16_t *)out, 3, a))
WITH(loop, int32, int i = 0; while (svptest_first(svptrue_b32(), p = svwhilelt_b32(i, n))) {
  a = svadd_m(p, a, svld1(p, AT(int32, 0) + i)), svst1(p, to + i, a), i += svcntw();
})

// ZA.
#define SLICES(T, bits, tile, way)                                                                                          \
  WITH(za_load_##way##bits, T, svld1_##way##_za##bits(tile, n + 1, p, in); svld1_##way##_vnum_za##bits(0, n, q, in, 3))      \
  WITH(za_indexed_##way##bits, T, svld1_##way##_za##bits(tile, 18, p, AT(T, 0) + (n & 15)))                                  \
  WITH(za_store_##way##bits, T, svst1_##way##_za##bits(tile, n - 2, p, out); svst1_##way##_vnum_za##bits(0, 1, q, out, n & 3)) \
  VECTOR(za_read_##way##bits, T, all, svread_##way##_za##bits##_m(a, p, tile, n + 17))                                       \
  WITH(za_write_##way##bits, T, svwrite_##way##_za##bits##_m(tile, n + 3, p, a))
#define WAYS(...) SLICES(__VA_ARGS__, hor) SLICES(__VA_ARGS__, ver)
WAYS(int8, 8, 0) WAYS(float16, 16, 1) WAYS(float32, 32, 3) WAYS(int64, 64, 7) WAYS(int16, 128, 15)
#define PRODUCT(T, op, bits, U) WITH(za_##op##bits##_##T, T, sv##op##_za##bits##_m(bits / 8 - 1, p, q, a, LOAD(U, 1)))
#define PRODUCTS(T, sign, bits, U) PRODUCT(T, sign##mopa, bits, U) PRODUCT(T, sign##mops, bits, U)
PRODUCTS(float32, , 32, float32) PRODUCTS(float64, , 64, float64) PRODUCTS(float16, , 32, float16)
PRODUCTS(int8, , 32, int8) PRODUCTS(uint8, , 32, uint8) PRODUCTS(int8, su, 32, uint8) PRODUCTS(uint8, us, 32, int8)
PRODUCTS(int16, , 64, int16) PRODUCTS(uint16, , 64, uint16) PRODUCTS(int16, su, 64, uint16) PRODUCTS(uint16, us, 64, int16)
WITH(za_add32, int32, svaddha_za32_m(1, p, q, a); svaddva_za32_m(3, q, p, b))
WITH(za_add64, int64, svaddha_za64_m(7, p, q, a); svaddva_za64_m(2, q, p, b))
WITH(za_zero, int8, svzero_mask_za(0x25))
