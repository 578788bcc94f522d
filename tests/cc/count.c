#include "words.h"

int count_words(const char *text) {
  int count = 0;
  for (; *text; text++) count += text[0] != ' ' && (text[1] == ' ' || !text[1]);
  return count;
}
