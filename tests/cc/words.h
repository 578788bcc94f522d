#define DOUBLED "twice"
int count_words(const char *text);
int times_two(int value);
