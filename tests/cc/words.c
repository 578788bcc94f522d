#include "words.h"
#include <stdio.h>

int main(void) {
  int count = count_words(" one two  three four");
  printf("%d words, %s %d\n", count, DOUBLED, times_two(count));
}
