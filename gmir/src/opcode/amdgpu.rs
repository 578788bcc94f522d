//! AMDGPU's generic opcodes, intrinsics and control flow.

opcodes! {
    from super::aarch64::END;
    SiIf "SI_IF" "*" TERMINATOR;
    SiElse "SI_ELSE" "*" TERMINATOR;
    SiLoop "SI_LOOP" "*" TERMINATOR;
    SiReturn "SI_RETURN" "*" TERMINATOR | BARRIER;
    SiReturnToEpilog "SI_RETURN_TO_EPILOG" "*" TERMINATOR | BARRIER;
    SiTailCall "SI_TCRETURN" "*" TERMINATOR | BARRIER;
    EndProgram "S_ENDPGM" "*" TERMINATOR | BARRIER;
}
