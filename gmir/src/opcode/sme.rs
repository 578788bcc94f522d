//! SME's and SVE's intrinsics and selected instructions.

opcodes! {
    from super::amdgpu::END;
    SmeLdr "llvm.aarch64.sme.ldr" "s32 a s32" EFFECTS;
    SmeStr "llvm.aarch64.sme.str" "s32 a s32" EFFECTS;
}
