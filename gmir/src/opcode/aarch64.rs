//! AArch64's generic opcodes, NEON intrinsics and selected instructions.

opcodes! {
    from super::generic::END;

    // Calls, returns and addresses.
    Adrp "ADRP" "*" REMOVABLE;
    AddLow "G_ADD_LOW" "a = b _" REMOVABLE;
    Bl "BL" "*" EFFECTS;
    Blr "BLR" "*" EFFECTS;
    CallStackDown "ADJCALLSTACKDOWN" "*" NO_MEMORY;
    CallStackUp "ADJCALLSTACKUP" "*" NO_MEMORY;
    Ret "RET_ReallyLR" "*" TERMINATOR | BARRIER;
    TailCall "TCRETURNdi" "*" TERMINATOR | BARRIER;
    TailCallIndirect "TCRETURNri" "*" TERMINATOR | BARRIER;
    AArch64Prefetch "G_AARCH64_PREFETCH" "# a" NO_MEMORY;

    // Permutes.
    Rev16 "G_REV16" "a = a" PURE | VECTOR;
    Rev32 "G_REV32" "a = a" PURE | VECTOR;
    Rev64 "G_REV64" "a = a" PURE | VECTOR;
    Zip1 "G_ZIP1" "a = a a" PURE | VECTOR;
    Zip2 "G_ZIP2" "a = a a" PURE | VECTOR;
    Uzp1 "G_UZP1" "a = a a" PURE | VECTOR;
    Uzp2 "G_UZP2" "a = a a" PURE | VECTOR;
    Trn1 "G_TRN1" "a = a a" PURE | VECTOR;
    Trn2 "G_TRN2" "a = a a" PURE | VECTOR;
    Ext "G_EXT" "a = a a b" PURE | VECTOR;
    Dup "G_DUP" "a = b" PURE | VECTOR;
    DupLane8 "G_DUPLANE8" "a = b c" PURE | VECTOR;
    DupLane16 "G_DUPLANE16" "a = b c" PURE | VECTOR;
    DupLane32 "G_DUPLANE32" "a = b c" PURE | VECTOR;
    DupLane64 "G_DUPLANE64" "a = b c" PURE | VECTOR;
    Tbl1 "llvm.aarch64.neon.tbl1" "a = v16s8 a" PURE | VECTOR;
    Tbl2 "llvm.aarch64.neon.tbl2" "a = v16s8 v16s8 a" PURE | VECTOR;

    // Compares and selects. LLVM 19 has opcodes for compares with zero.
    FCmEq "G_FCMEQ" "a = b b" LANES | FLOAT_IN | COMM;
    FCmGe "G_FCMGE" "a = b b" LANES | FLOAT_IN;
    FCmGt "G_FCMGT" "a = b b" LANES | FLOAT_IN;
    FCmEqZ "G_FCMEQZ" "a = b" LANES | FLOAT_IN;
    FCmGeZ "G_FCMGEZ" "a = b" LANES | FLOAT_IN;
    FCmGtZ "G_FCMGTZ" "a = b" LANES | FLOAT_IN;
    FCmLeZ "G_FCMLEZ" "a = b" LANES | FLOAT_IN;
    FCmLtZ "G_FCMLTZ" "a = b" LANES | FLOAT_IN;
    Bsp "G_BSP" "a = a a a" LANES;

    // Shifts by an immediate, which LLVM 19 holds in a register.
    VAShr "G_VASHR" "a = a #" LANES;
    VAShr19 "G_VASHR/19" "a = a s32" PURE;
    VLShr "G_VLSHR" "a = a #" LANES;
    VLShr19 "G_VLSHR/19" "a = a s32" PURE;
    SRShr "G_SRSHR_I" "a = a #" LANES;
    URShr "G_URSHR_I" "a = a #" LANES;
    Sli "G_SLI" "a = a a #" LANES;
    Sri "G_SRI" "a = a a #" LANES;
    Rshrn "llvm.aarch64.neon.rshrn" "a = a.wide #" LANES;
    UShl "llvm.aarch64.neon.ushl" "a = a a" LANES;
    SShl "llvm.aarch64.neon.sshl" "a = a a" LANES;

    // Widening, pairwise and halving arithmetic.
    UMull "G_UMULL" "a = a.narrow a.narrow" LANES | COMM;
    SMull "G_SMULL" "a = a.narrow a.narrow" LANES | COMM;
    UAddLp "G_UADDLP" "a = b" PURE | REPACKS;
    SAddLp "G_SADDLP" "a = b" PURE | REPACKS;
    UAddLv "G_UADDLV" "a = b" PURE;
    SAddLv "G_SADDLV" "a = b" PURE;
    UDot "G_UDOT" "a = a a.as8 a.as8" PURE | VECTOR;
    SDot "G_SDOT" "a = a a.as8 a.as8" PURE | VECTOR;
    AddP "llvm.aarch64.neon.addp" "a = a a" PURE | VECTOR;
    FAddP "llvm.aarch64.neon.faddp" "a = a a" PURE | VECTOR | FLOAT_IN | FLOAT_OUT;
    NeonUHAdd "llvm.aarch64.neon.uhadd" "a = a a" LANES | COMM;
    NeonSHAdd "llvm.aarch64.neon.shadd" "a = a a" LANES | COMM;
    NeonURHAdd "llvm.aarch64.neon.urhadd" "a = a a" LANES | COMM;
    NeonSRHAdd "llvm.aarch64.neon.srhadd" "a = a a" LANES | COMM;
    NeonUAbd "llvm.aarch64.neon.uabd" "a = a a" LANES | COMM;
    NeonSAbd "llvm.aarch64.neon.sabd" "a = a a" LANES | COMM;
    NeonSqDMulH "llvm.aarch64.neon.sqdmulh" "a = a a" LANES | COMM;
    UHSub "llvm.aarch64.neon.uhsub" "a = a a" LANES;
    SHSub "llvm.aarch64.neon.shsub" "a = a a" LANES;
    NeonSqXtn "llvm.aarch64.neon.sqxtn" "a = a.wide" LANES;
    NeonSqXtun "llvm.aarch64.neon.sqxtun" "a = a.wide" LANES;
    NeonUqXtn "llvm.aarch64.neon.uqxtn" "a = a.wide" LANES;
    NeonAddHn "llvm.aarch64.neon.addhn" "a = a.wide a.wide" LANES;
    NeonSubHn "llvm.aarch64.neon.subhn" "a = a.wide a.wide" LANES;

    // Instructions for which llc has no pattern, and which gmir selects itself.
    Bfm32 "BFMWri" "s32/gpr32 = s32/gpr32 s32/gpr32 # #" PURE;
    Ubfm32 "UBFMWri" "s32/gpr32 = s32/gpr32 # #" PURE;
    Sbfm32 "SBFMWri" "s32/gpr32 = s32/gpr32 # #" PURE;
    Bfm64 "BFMXri" "s64/gpr64 = s64/gpr64 s64/gpr64 # #" PURE;
    Ubfm64 "UBFMXri" "s64/gpr64 = s64/gpr64 # #" PURE;
    Sbfm64 "SBFMXri" "s64/gpr64 = s64/gpr64 # #" PURE;
    Lslv32 "LSLVWr" "s32/gpr32 = s32/gpr32 s32/gpr32" PURE;
    Lslv64 "LSLVXr" "s64/gpr64 = s64/gpr64 s64/gpr64" PURE;
    Lsrv32 "LSRVWr" "s32/gpr32 = s32/gpr32 s32/gpr32" PURE;
    Lsrv64 "LSRVXr" "s64/gpr64 = s64/gpr64 s64/gpr64" PURE;
    Asrv32 "ASRVWr" "s32/gpr32 = s32/gpr32 s32/gpr32" PURE;
    Asrv64 "ASRVXr" "s64/gpr64 = s64/gpr64 s64/gpr64" PURE;
    Bic4s "BICv4i32" "v4s32/fpr128 = v4s32/fpr128 # #" PURE;
    Bic2s "BICv2i32" "v2s32/fpr64 = v2s32/fpr64 # #" PURE;
    Bic8h "BICv8i16" "v8s16/fpr128 = v8s16/fpr128 # #" PURE;
    Bic4h "BICv4i16" "v4s16/fpr64 = v4s16/fpr64 # #" PURE;
    Orr4s "ORRv4i32" "v4s32/fpr128 = v4s32/fpr128 # #" PURE;
    Orr2s "ORRv2i32" "v2s32/fpr64 = v2s32/fpr64 # #" PURE;
    Orr8h "ORRv8i16" "v8s16/fpr128 = v8s16/fpr128 # #" PURE;
    Orr4h "ORRv4i16" "v4s16/fpr64 = v4s16/fpr64 # #" PURE;
    Umov32 "UMOVvi32" "s32/gpr32 = v4s32/fpr128 #" PURE;
    Umov64 "UMOVvi64" "s64/gpr64 = v2s64/fpr128 #" PURE;

    // Widening shifts, and multiplies of high halves; for a 128-bit source, of its high half.
    UShLL8 "USHLLv8i8_shift" "v8s16/fpr128 = v8s8/fpr64 #" PURE;
    UShLLHigh8 "USHLLv16i8_shift" "v8s16/fpr128 = v16s8/fpr128 #" PURE;
    UMullHigh8 "UMULLv16i8_v8i16" "v8s16/fpr128 = v16s8/fpr128 v16s8/fpr128" PURE;
    UShLL16 "USHLLv4i16_shift" "v4s32/fpr128 = v4s16/fpr64 #" PURE;
    UShLLHigh16 "USHLLv8i16_shift" "v4s32/fpr128 = v8s16/fpr128 #" PURE;
    UMullHigh16 "UMULLv8i16_v4i32" "v4s32/fpr128 = v8s16/fpr128 v8s16/fpr128" PURE;
    UShLL32 "USHLLv2i32_shift" "v2s64/fpr128 = v2s32/fpr64 #" PURE;
    UShLLHigh32 "USHLLv4i32_shift" "v2s64/fpr128 = v4s32/fpr128 #" PURE;
    UMullHigh32 "UMULLv4i32_v2i64" "v2s64/fpr128 = v4s32/fpr128 v4s32/fpr128" PURE;
    SShLL8 "SSHLLv8i8_shift" "v8s16/fpr128 = v8s8/fpr64 #" PURE;
    SShLLHigh8 "SSHLLv16i8_shift" "v8s16/fpr128 = v16s8/fpr128 #" PURE;
    SMullHigh8 "SMULLv16i8_v8i16" "v8s16/fpr128 = v16s8/fpr128 v16s8/fpr128" PURE;
    SShLL16 "SSHLLv4i16_shift" "v4s32/fpr128 = v4s16/fpr64 #" PURE;
    SShLLHigh16 "SSHLLv8i16_shift" "v4s32/fpr128 = v8s16/fpr128 #" PURE;
    SMullHigh16 "SMULLv8i16_v4i32" "v4s32/fpr128 = v8s16/fpr128 v8s16/fpr128" PURE;
    SShLL32 "SSHLLv2i32_shift" "v2s64/fpr128 = v2s32/fpr64 #" PURE;
    SShLLHigh32 "SSHLLv4i32_shift" "v2s64/fpr128 = v4s32/fpr128 #" PURE;
    SMullHigh32 "SMULLv4i32_v2i64" "v2s64/fpr128 = v4s32/fpr128 v4s32/fpr128" PURE;
}
