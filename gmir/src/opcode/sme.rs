//! SME and SVE. Their intrinsics and instructions are rows of the legalizer's `sme.select`, not of this table.

opcodes! {
    from super::amdgpu::END;
    // A machine instruction without side effects, known only by the name that it carries.
    Selected "<selected>" "*" REMOVABLE;
}
