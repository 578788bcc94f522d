; What only kernels and their callees have: preloaded registers, divergent branches, globals and address spaces.
@far = external addrspace(1) global i32
@near = internal addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]

define amdgpu_kernel void @ids(ptr addrspace(1) %out, <2 x half> %halves) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %implicit = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %count = load i32, ptr addrspace(4) %implicit
  %dispatch = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  store volatile i32 %x, ptr addrspace(1) %out
  store volatile i32 %z, ptr addrspace(1) %out
  store volatile i32 %group, ptr addrspace(1) %out
  store volatile i32 %count, ptr addrspace(1) %out
  store volatile ptr addrspace(4) %dispatch, ptr addrspace(1) %out
  store volatile <2 x half> %halves, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @few_registers(ptr addrspace(1) %out) #0 {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  store i32 %group, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @no_arguments() #0 {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  store i32 %group, ptr addrspace(1) @far
  ret void
}

define i32 @collatz(i32 %limit) {
entry:
  %start = call i32 @llvm.amdgcn.workitem.id.y()
  br label %loop
loop:
  %n = phi i32 [ %start, %entry ], [ %next, %join ]
  %is_odd = trunc i32 %n to i1
  br i1 %is_odd, label %odd, label %even
odd:
  %index = and i32 %n, 3
  %at = getelementptr i32, ptr addrspace(4) @near, i32 %index
  %up = load volatile i32, ptr addrspace(4) %at
  br label %join
even:
  %down = load volatile i32, ptr addrspace(1) @far
  br label %join
join:
  %next = phi i32 [ %up, %odd ], [ %down, %even ]
  %more = icmp ugt i32 %next, %limit
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %next
}

define i64 @exchange(ptr addrspace(1) %global, ptr addrspace(3) %local, i64 %old, i64 %new) {
  %first = cmpxchg ptr addrspace(1) %global, i64 %old, i64 %new seq_cst seq_cst
  %seen = extractvalue { i64, i1 } %first, 0
  %second = cmpxchg ptr addrspace(3) %local, i64 %seen, i64 %new seq_cst seq_cst
  %last = extractvalue { i64, i1 } %second, 0
  %same = call i64 @llvm.amdgcn.readfirstlane(i64 %last)
  ret i64 %same
}

define void @blocks(ptr addrspace(1) %to, ptr addrspace(5) %from, ptr %flat, i8 %byte) {
  call void @llvm.memcpy(ptr addrspace(1) align 4 %to, ptr addrspace(5) align 4 %from, i64 71, i1 false)
  call void @llvm.memmove(ptr align 2 %flat, ptr addrspace(1) align 2 %to, i64 70, i1 false)
  call void @llvm.memset(ptr addrspace(5) align 4 %from, i8 %byte, i32 83, i1 false)
  %private = addrspacecast ptr %flat to ptr addrspace(5)
  store volatile ptr addrspace(5) %private, ptr addrspace(1) %to
  ret void
}

attributes #0 = { "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" }
