#include <stdio.h>

struct Guard {
  ~Guard() { puts("unwound"); }
};

__attribute__((noinline)) void fail(int code) { throw 7 * code; }

__attribute__((noinline)) void pass_on(int code) { fail(code + 2), puts("not reached"); }

int main(int count, char **) {
  try {
    Guard guard;
    pass_on(count);
  } catch (int code) {
    printf("caught %d\n", code);
  }
}
