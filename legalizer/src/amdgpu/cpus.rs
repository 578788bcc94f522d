//! AMDGPU's CPUs and features, from gfx7 to gfx11.

use crate::catalog::{Catalog, Features};

pub const GFX8: Features = CATALOG.feature("gfx8-insts");
pub const GFX9: Features = CATALOG.feature("gfx9-insts");
pub const GFX10: Features = CATALOG.feature("gfx10-insts");
pub const PACKED_F32: Features = CATALOG.feature("packed-fp32-ops");
pub const MAD_F32: Features = CATALOG.feature("mad-mac-f32-insts");
pub const MAD_F16: Features = CATALOG.feature("mad-f16");
pub const SDWA: Features = CATALOG.feature("sdwa");
pub const REDUCED_TRIG: Features = CATALOG.feature("trig-reduced-range");
pub const INIT16_BUG: Features = CATALOG.feature("user-sgpr-init16-bug");
pub const TRAP_BUG: Features = CATALOG.feature("priv-enabled-trap2-nop-bug");
pub const WAVE32: Features = CATALOG.feature("wavefrontsize32");
pub const WAVE64: Features = CATALOG.feature("wavefrontsize64");

pub const CATALOG: Catalog = Catalog {
    features: &[
        ("ci-insts", ""),
        ("gfx8-insts", ""),
        ("gfx9-insts", ""),
        ("gfx90a-insts", ""),
        ("gfx940-insts", ""),
        ("gfx950-insts", ""),
        ("gfx10-insts", ""),
        ("gfx10-3-insts", ""),
        ("gfx11-insts", ""),
        ("16-bit-insts", ""),
        ("vop3p", ""),
        ("sdwa", ""),
        ("inv-2pi-inline-imm", ""),
        ("int-clamp-insts", ""),
        ("add-no-carry-insts", ""),
        ("vop3-literal", ""),
        ("fast-fmaf", ""),
        ("fast-denormal-f32", ""),
        ("mad-mac-f32-insts", ""),
        ("mad-f16", ""),
        ("priv-enabled-trap2-nop-bug", ""),
        ("user-sgpr-init16-bug", ""),
        ("mad-mix-insts", ""),
        ("fma-mix-insts", ""),
        ("dl-insts", ""),
        ("packed-fp32-ops", ""),
        ("packed-tid", ""),
        ("aperture-regs", ""),
        ("trig-reduced-range", ""),
        ("architected-sgprs", ""),
        ("salu-float", ""),
        ("true16", ""),
        ("real-true16", ""),
        ("unaligned-access-mode", ""),
        ("wavefrontsize32", ""),
        ("wavefrontsize64", ""),
    ],
    bundles: &[
        ("sea-islands", "ci-insts mad-mac-f32-insts trig-reduced-range wavefrontsize64"),
        (
            "volcanic-islands",
            "sea-islands mad-f16 gfx8-insts 16-bit-insts sdwa inv-2pi-inline-imm int-clamp-insts fast-denormal-f32",
        ),
        (
            "gfx9",
            "ci-insts mad-f16 gfx8-insts gfx9-insts 16-bit-insts vop3p sdwa inv-2pi-inline-imm int-clamp-insts \
             add-no-carry-insts fast-fmaf fast-denormal-f32 aperture-regs wavefrontsize64",
        ),
        (
            "gfx10",
            "ci-insts gfx8-insts gfx9-insts gfx10-insts 16-bit-insts vop3p sdwa inv-2pi-inline-imm \
             int-clamp-insts add-no-carry-insts fast-fmaf fast-denormal-f32 aperture-regs vop3-literal \
             fma-mix-insts dl-insts",
        ),
        (
            "gfx11",
            "ci-insts gfx8-insts gfx9-insts gfx10-insts gfx10-3-insts gfx11-insts 16-bit-insts vop3p \
             inv-2pi-inline-imm int-clamp-insts add-no-carry-insts fast-fmaf fast-denormal-f32 aperture-regs \
             vop3-literal fma-mix-insts dl-insts packed-tid true16 real-true16",
        ),
    ],
    cpus: &[
        ("gfx700 kaveri gfx703 kabini mullins gfx704 bonaire gfx705", "sea-islands"),
        ("gfx701 hawaii gfx702", "sea-islands fast-fmaf"),
        ("gfx801 carrizo", "volcanic-islands fast-fmaf"),
        ("gfx802 iceland tonga gfx803 fiji polaris10 polaris11 gfx805 tongapro gfx810 stoney", "volcanic-islands"),
        ("gfx900 gfx902 gfx909 gfx90c", "gfx9 mad-mac-f32-insts mad-mix-insts"),
        ("gfx9-generic", "gfx9 mad-mac-f32-insts"),
        ("gfx904", "gfx9 mad-mac-f32-insts fma-mix-insts"),
        ("gfx906 gfx908", "gfx9 mad-mac-f32-insts fma-mix-insts dl-insts"),
        ("gfx90a", "gfx9 gfx90a-insts mad-mac-f32-insts fma-mix-insts dl-insts packed-fp32-ops packed-tid"),
        (
            "gfx940 gfx941 gfx942 gfx9-4-generic",
            "gfx9 gfx90a-insts gfx940-insts fma-mix-insts dl-insts packed-fp32-ops packed-tid",
        ),
        ("gfx950", "gfx9 gfx90a-insts gfx940-insts gfx950-insts fma-mix-insts dl-insts packed-fp32-ops packed-tid"),
        ("gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic", "gfx10 mad-mac-f32-insts"),
        ("gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic", "gfx10 gfx10-3-insts"),
        ("gfx1100 gfx1102 gfx11-generic", "gfx11 priv-enabled-trap2-nop-bug user-sgpr-init16-bug"),
        ("gfx1101 gfx1103", "gfx11 priv-enabled-trap2-nop-bug"),
        ("gfx1150 gfx1151 gfx1152 gfx1153", "gfx11 salu-float"),
    ],
    ignored: "1024-addressable-vgprs 45-bit-num-records-buffer-resource 64-bit-literals DumpCode a16 \
         add-min-max-insts add-sub-u64-insts addressablelocalmemorysize163840 \
         addressablelocalmemorysize32768 addressablelocalmemorysize327680 addressablelocalmemorysize65536 \
         agent-scope-fine-grained-remote-memory-atomics allocate1_5xvgprs architected-flat-scratch \
         ashr-pk-insts assembler-permissive-wavesize atomic-buffer-global-pk-add-f16-insts \
         atomic-buffer-global-pk-add-f16-no-rtn-insts atomic-buffer-pk-add-bf16-inst \
         atomic-csub-no-rtn-insts atomic-ds-pk-add-16-insts atomic-fadd-no-rtn-insts atomic-fadd-rtn-insts \
         atomic-flat-pk-add-16-insts atomic-fmin-fmax-flat-f32 atomic-fmin-fmax-flat-f64 \
         atomic-fmin-fmax-global-f32 atomic-fmin-fmax-global-f64 atomic-global-pk-add-bf16-inst \
         auto-waitcnt-before-barrier back-off-barrier bf16-cvt-insts bf16-pk-insts bf16-trans-insts \
         bf8-cvt-scale-insts bitop3-insts block-vgpr-csr bvh-dual-bvh-8-insts clusters cube-insts cumode \
         cvt-fp8-vop1-bug cvt-norm-insts cvt-pk-f16-f32-inst cvt-pknorm-vop2-insts cvt-pknorm-vop3-insts \
         d16-write-vgpr32 default-component-broadcast default-component-zero dot1-insts dot10-insts \
         dot11-insts dot12-insts dot13-insts dot2-insts dot3-insts dot4-insts dot5-insts dot6-insts \
         dot7-insts dot8-insts dot9-insts dpp dpp-64bit dpp-src1-sgpr dpp8 ds-src2-insts dumpcode \
         emulated-system-scope-atomics enable-ds128 enable-flat-scratch enable-prt-strict-null \
         extended-image-insts f16bf16-to-fp6bf6-cvt-scale-insts f32-to-f16bf16-cvt-sr-insts \
         flat-address-space flat-atomic-fadd-f32-inst flat-buffer-global-fadd-f64-inst flat-for-global \
         flat-global-insts flat-gvs-mode flat-inst-offsets flat-scratch-insts flat-segment-offset-bug \
         fma-mix-bf16-insts fmacf64-inst fmaf force-store-sc0-sc1 fp4-cvt-scale-insts fp64 \
         fp6bf6-cvt-scale-insts fp8-conversion-insts fp8-cvt-scale-insts fp8-insts fp8e5m3-insts \
         full-rate-64-ops g16 gcn3-encoding gds get-wave-id-inst gfx10_a-encoding gfx10_b-encoding gfx12 \
         gfx12-insts gfx1250-insts gfx7-gfx8-gfx9-insts globally-addressable-scratch gws half-rate-64-ops \
         ieee-minimum-maximum-insts image-gather4-d16-bug image-insts image-store-d16-bug \
         inst-fwd-prefetch-bug kernarg-preload lds-barrier-arrive-atomic lds-branch-vmem-war-hazard \
         lds-misaligned-bug ldsbankcount16 ldsbankcount32 lerp-inst load-store-opt localmemorysize32768 \
         localmemorysize65536 lshl-add-u64-inst mad-intra-fwd-bug mad-u32-inst mai-insts \
         max-hard-clause-length-32 max-hard-clause-length-63 max-private-element-size-16 \
         max-private-element-size-4 max-private-element-size-8 mcast-load-insts \
         memory-atomic-fadd-f32-denormal-support mfma-inline-literal-bug mimg-r128 min3-max3-pkf16 \
         minimum3-maximum3-f16 minimum3-maximum3-f32 minimum3-maximum3-pkf16 movrel msaa-load-dst-sel-bug \
         negative-scratch-offset-bug negative-unaligned-scratch-offset-bug no-data-dep-hazard no-sdst-cmpx \
         nsa-clause-bug nsa-encoding nsa-to-vmem-bug offset-3f-bug partial-nsa-encoding permlane16-swap \
         permlane32-swap pk-add-min-max-insts pk-fmac-f16-inst point-sample-accel precise-memory \
         prng-inst promote-alloca pseudo-scalar-trans qsad-insts r128-a16 \
         relaxed-buffer-oob-mode required-export-priority requires-cov6 restricted-soffset s-memrealtime \
         s-memtime-inst s-wakeup-barrier-inst sad-insts safe-cu-prefetch safe-smem-prefetch scalar-atomics \
         scalar-dwordx3-loads scalar-flat-scratch-insts scalar-stores sdwa-mav sdwa-omod sdwa-out-mods-vopc \
         sdwa-scalar sdwa-sdst setprio-inc-wg-inst setreg-vgpr-msb-fixup sgpr-init-bug \
         shader-cycles-hi-lo-registers shader-cycles-register si-scheduler smem-to-vector-write-hazard \
         southern-islands sramecc sramecc-support tanh-insts tensor-cvt-lut-insts tgsplit \
         transpose-load-f4f6-insts trap-handler unaligned-buffer-access unaligned-ds-access \
         unaligned-scratch-access unpacked-d16-vmem unsafe-ds-offset-folding \
         valu-trans-use-hazard vcmpx-exec-war-hazard vcmpx-permlane-hazard vgpr-align2 vgpr-index-mode \
         vgpr-singleuse-hint vmem-pref-insts vmem-to-lds-load-insts vmem-to-scalar-write-hazard \
         vmem-write-vgpr-in-order vopd vscnt wait-xcnt waits-before-system-scope-stores wavefrontsize16 \
         xf32-insts xnack xnack-support",
};
