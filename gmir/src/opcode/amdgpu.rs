//! AMDGPU's generic opcodes, intrinsics, control flow and selected instructions.

opcodes! {
    from super::aarch64::END;

    // Control flow, calls and addresses.
    SiIf "SI_IF" "*" TERMINATOR;
    SiElse "SI_ELSE" "*" TERMINATOR;
    SiLoop "SI_LOOP" "*" TERMINATOR;
    SiReturn "SI_RETURN" "*" TERMINATOR | BARRIER;
    SiReturnToEpilog "SI_RETURN_TO_EPILOG" "*" TERMINATOR | BARRIER;
    SiTailCall "SI_TCRETURN" "*" TERMINATOR | BARRIER;
    EndProgram "S_ENDPGM" "*" TERMINATOR | BARRIER;
    SiCall "G_SI_CALL" "*" EFFECTS;
    PcRelative "SI_PC_ADD_REL_OFFSET" "*" REMOVABLE;
    WaveAddress "G_AMDGPU_WAVE_ADDRESS" "*" REMOVABLE;
    GpuCmpXchg "G_AMDGPU_ATOMIC_CMPXCHG" "a = b c" EFFECTS;
    GpuIf "llvm.amdgcn.if" "s1 a = s1" NO_MEMORY;
    GpuElse "llvm.amdgcn.else" "s1 a = b" NO_MEMORY;
    GpuLoop "llvm.amdgcn.loop" "s1 = a" NO_MEMORY;
    IfBreak "llvm.amdgcn.if.break" "a = s1 a" REMOVABLE;
    EndCf "llvm.amdgcn.end.cf" "a" NO_MEMORY;

    // Values that depend on the lane, or on other lanes.
    MbcntLo "llvm.amdgcn.mbcnt.lo" "s32 = s32 s32" REMOVABLE;
    MbcntHi "llvm.amdgcn.mbcnt.hi" "s32 = s32 s32" REMOVABLE;
    Ballot "llvm.amdgcn.ballot" "a = s1" REMOVABLE | CONVERGENT;
    ReadFirstLane "llvm.amdgcn.readfirstlane" "a = a" REMOVABLE | CONVERGENT;
    ReadLane "llvm.amdgcn.readlane" "a = a s32" REMOVABLE | CONVERGENT;
    WriteLane "llvm.amdgcn.writelane" "a = a s32 a" REMOVABLE | CONVERGENT;

    // Integers.
    Ffbh "G_AMDGPU_FFBH_U32" "a = b" LANES;
    Ffbl "G_AMDGPU_FFBL_B32" "a = b" LANES;
    SFfbh "llvm.amdgcn.sffbh" "a = a" LANES;
    MadU64 "G_AMDGPU_MAD_U64_U32" "a b = a.narrow a.narrow a" LANES | COMM;
    MadI64 "G_AMDGPU_MAD_I64_I32" "a b = a.narrow a.narrow a" LANES | COMM;
    MulU24 "llvm.amdgcn.mul.u24" "a = s32 s32" LANES | COMM;
    MulI24 "llvm.amdgcn.mul.i24" "a = s32 s32" LANES | COMM;
    MulHiU24 "llvm.amdgcn.mulhi.u24" "s32 = s32 s32" LANES | COMM;
    MulHiI24 "llvm.amdgcn.mulhi.i24" "s32 = s32 s32" LANES | COMM;
    SMed3 "G_AMDGPU_SMED3" "a = a a a" LANES | COMM;
    UMed3 "G_AMDGPU_UMED3" "a = a a a" LANES | COMM;
    Perm "llvm.amdgcn.perm" "s32 = s32 s32 s32" LANES;
    Lerp "llvm.amdgcn.lerp" "s32 = s32 s32 s32" LANES | COMM;
    GpuUbfe "llvm.amdgcn.ubfe" "a = a s32 s32" LANES;
    GpuSbfe "llvm.amdgcn.sbfe" "a = a s32 s32" LANES;

    // Floats.
    Class "llvm.amdgcn.class" "s1 = a s32" LANES | FLOAT_IN;
    Clamp "G_AMDGPU_CLAMP" "a = a" FLOAT;
    FMinLegacy "G_AMDGPU_FMIN_LEGACY" "a = a a" FLOAT;
    FMaxLegacy "G_AMDGPU_FMAX_LEGACY" "a = a a" FLOAT;
    FMed3 "G_AMDGPU_FMED3" "a = a a a" FLOAT;
    GpuFMed3 "llvm.amdgcn.fmed3" "a = a a a" FLOAT;
    FMadFtz "llvm.amdgcn.fmad.ftz" "a = a a a" FLOAT | COMM;
    CvtUByte0 "G_AMDGPU_CVT_F32_UBYTE0" "s32 = s32" LANES | FLOAT_OUT;
    CvtUByte1 "G_AMDGPU_CVT_F32_UBYTE1" "s32 = s32" LANES | FLOAT_OUT;
    CvtUByte2 "G_AMDGPU_CVT_F32_UBYTE2" "s32 = s32" LANES | FLOAT_OUT;
    CvtUByte3 "G_AMDGPU_CVT_F32_UBYTE3" "s32 = s32" LANES | FLOAT_OUT;
    FrexpMant "llvm.amdgcn.frexp.mant" "a = a" FLOAT;
    FrexpExp "llvm.amdgcn.frexp.exp" "a = b" LANES | FLOAT_IN;

    // Approximations, and the steps of a division.
    Rcp "llvm.amdgcn.rcp" "a = a" FLOAT;
    RcpIFlag "G_AMDGPU_RCP_IFLAG" "a = a" FLOAT;
    Rsq "llvm.amdgcn.rsq" "a = a" FLOAT;
    GpuSqrt "llvm.amdgcn.sqrt" "a = a" FLOAT;
    GpuLog "llvm.amdgcn.log" "a = a" FLOAT;
    GpuExp2 "llvm.amdgcn.exp2" "a = a" FLOAT;
    GpuSin "llvm.amdgcn.sin" "a = a" FLOAT;
    GpuCos "llvm.amdgcn.cos" "a = a" FLOAT;
    Fract "llvm.amdgcn.fract" "a = a" FLOAT;
    FMulLegacy "llvm.amdgcn.fmul.legacy" "s32 = s32 s32" FLOAT;
    DivFixup "llvm.amdgcn.div.fixup" "a = a a a" FLOAT;
    DivFmas "llvm.amdgcn.div.fmas" "a = a a a s1" LANES | FLOAT_OUT;
    DivScale "llvm.amdgcn.div.scale" "a b = a a #" LANES;

    // The combiner's own: the sum alone of a 64-bit mad, and the least or greatest of three. It never writes them.
    UMad "G_UMAD" "a = a.narrow a.narrow a" LANES | COMM;
    SMad "G_SMAD" "a = a.narrow a.narrow a" LANES | COMM;
    FMin3 "G_FMIN3" "s32 = s32 s32 s32" FLOAT | COMM;
    FMax3 "G_FMAX3" "s32 = s32 s32 s32" FLOAT | COMM;

    // Instructions for which llc's selector has no pattern. Their implicit operands follow. Before each operand of a
    // float instruction stand its modifiers (1 negates, 2 clears the sign); its clamp and output modifier come last.
    VMin3I "V_MIN3_I32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 *" LANES | COMM;
    VMax3I "V_MAX3_I32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 *" LANES | COMM;
    VMin3U "V_MIN3_U32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 *" LANES | COMM;
    VMax3U "V_MAX3_U32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 *" LANES | COMM;
    VMed3U "V_MED3_U32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 *" LANES | COMM;
    VBfi "V_BFI_B32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 *" LANES;
    VSad "V_SAD_U32_e64" "s32/vgpr_32 = s32/vgpr_32 s32/vgpr_32 s32/vgpr_32 # *" LANES | COMM;
    VMaxF16 "V_MAX_F16_e64" "s16/vgpr_32 = # s16/vgpr_32 # s16/vgpr_32 # # *" FLOAT;
    VMaxF32 "V_MAX_F32_e64" "s32/vgpr_32 = # s32/vgpr_32 # s32/vgpr_32 # # *" FLOAT;
    VMaxF64 "V_MAX_F64_e64" "s64/vreg_64 = # s64/vreg_64 # s64/vreg_64 # # *" FLOAT;
    VMin3F "V_MIN3_F32_e64" "s32/vgpr_32 = # s32/vgpr_32 # s32/vgpr_32 # s32/vgpr_32 # # *" FLOAT;
    VMax3F "V_MAX3_F32_e64" "s32/vgpr_32 = # s32/vgpr_32 # s32/vgpr_32 # s32/vgpr_32 # # *" FLOAT;
}
