	.globl times_two
times_two:
	lsl w0, w0, #1
	ret
