; Three million tail calls that grow and shrink the stack arguments in turn. One function has no name.
target triple = "aarch64-unknown-linux-gnu"

@format = private constant [5 x i8] c"%ld\0A\00"

declare i32 @printf(ptr, ...)

define tailcc i64 @narrow(i64 %left, i64 %sum) noinline {
  %done = icmp eq i64 %left, 0
  br i1 %done, label %exit, label %again
again:
  %result = tail call tailcc i64 @wide(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %left, i64 %sum)
  ret i64 %result
exit:
  ret i64 %sum
}

define tailcc i64 @wide(i64, i64, i64, i64, i64, i64, i64, i64, i64 %left, i64 %sum) noinline {
  %fewer = sub i64 %left, 1
  %more = add i64 %sum, 1
  %result = tail call tailcc i64 @narrow(i64 %fewer, i64 %more)
  ret i64 %result
}

define internal i64 @0() noinline {
  ret i64 7
}

define i32 @main() {
  %start = call i64 @0()
  %sum = call tailcc i64 @wide(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 3000000, i64 %start)
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
  ret i32 0
}
