CFLAGS = -O2 -g -Wall -MD
LDFLAGS = -static

words: words.o count.o twice.o

-include $(wildcard *.d)
