// c = a * b, for a of n x 4k and b of 4k x n, each stored as k rows of n groups of four bytes.
void MULTIPLY(const int8_t *a, const int8_t *b, int32_t *c, uint64_t n, uint64_t k) STREAMING __arm_out("za") {
  for (uint64_t row = 0; row < n; row += svcntw())
    for (uint64_t column = 0; column < n; column += svcntw()) {
      svbool_t rows = svwhilelt_b8(4 * row, 4 * n), columns = svwhilelt_b8(4 * column, 4 * n);
      svzero_za();
      for (uint64_t i = 0; i < k; i++)
        svmopa_za32_m(2, rows, columns, svld1(rows, a + 4 * (i * n + row)), svld1(columns, b + 4 * (i * n + column)));
      for (uint64_t i = 0; i < svcntw() && row + i < n; i++)
        svst1_hor_za32(2, i, svwhilelt_b32(column, n), c + (row + i) * n + column);
    }
}
