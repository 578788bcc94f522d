//! AArch64's CPUs and features.

use crate::catalog::{Catalog, Features};

pub const NEON: Features = CATALOG.feature("neon");
pub const FULLFP16: Features = CATALOG.feature("fullfp16");
pub const CSSC: Features = CATALOG.feature("cssc");
pub const LSE: Features = CATALOG.feature("lse");
pub const MOPS: Features = CATALOG.feature("mops");
pub const SVE: Features = CATALOG.feature("sve");
pub const SME: Features = CATALOG.feature("sme");
pub const SME_FA64: Features = CATALOG.feature("sme-fa64");
pub const OUTLINE_ATOMICS: Features = CATALOG.feature("outline-atomics");
pub const TAGGED_GLOBALS: Features = CATALOG.feature("tagged-globals");

pub const CATALOG: Catalog = Catalog {
    features: &[
        ("fp-armv8", ""),
        ("neon", "fp-armv8"),
        ("fullfp16", "fp-armv8"),
        ("dotprod", "neon"),
        ("cssc", ""),
        ("lse", ""),
        ("mops", ""),
        ("sha3", "neon"),
        ("i8mm", "neon"),
        ("bf16", "neon"),
        ("sve", "fullfp16"),
        ("sve2", "sve"),
        ("sme", "bf16 fullfp16"),
        ("sme2", "sme"),
        ("sme-f64f64", "sme"),
        ("sme-i16i64", "sme"),
        ("sme-fa64", "sme sve2"),
        ("outline-atomics", ""),
        ("strict-align", ""),
        ("tagged-globals", ""),
    ],
    bundles: &[
        (
            "aes complxnum crypto f8f16mm f8f32mm faminmax fp8 fp8dot2 fp8dot4 fp8fma lut rdm sha2 sm4 sve-aes \
             sve-sm4 v8a",
            "neon",
        ),
        ("fprcvt fptoint jsconv lsfe", "fp-armv8"),
        ("f16f32dot f16f32mm f16mm fp16fml", "neon fullfp16"),
        ("d128 lse128 v8r", "lse"),
        ("mops-go", "mops"),
        ("sve-sha3", "sha3"),
        ("f32mm f64mm sve-b16mm sve-f16f32mm", "sve"),
        ("sve2-bitperm sve2p1 sve2p2 sve2p3", "sve2"),
        ("sve2-aes sve2-sm4", "sve2 neon"),
        ("sve2-sha3", "sve2 sha3"),
        (
            "sme-b16b16 sme-f16f16 sme-f8f16 sme-f8f32 sme-lutv2 sme-mop4 sme-tmop sme2p1 sme2p2 sme2p3 ssve-aes \
             ssve-bitperm ssve-fexpa ssve-fp8dot2 ssve-fp8dot4 ssve-fp8fma",
            "sme2",
        ),
        ("v8.1a v8.2a v8.3a", "neon lse"),
        ("v8.4a v8.5a v9a", "v8.1a dotprod"),
        ("v8.6a v8.7a v9.1a v9.2a", "v8.4a i8mm bf16"),
        ("v8.8a v9.3a", "v8.6a mops"),
        ("v8.9a v9.4a v9.5a v9.6a", "v8.8a cssc"),
        ("v9.7a", "v8.9a sve2"),
        ("all", "v9.7a sme2 sme-fa64 sha3"),
    ],
    cpus: &[
        (
            "generic apple-a7 apple-a8 apple-a9 apple-a10 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 \
             cortex-a73 cyclone exynos-m3 falkor kryo thunderx thunderxt81 thunderxt83 thunderxt88",
            "neon",
        ),
        ("thunderx2t99 thunderx3t110", "v8.1a"),
        ("saphira", "v8.4a"),
        ("apple-a11 apple-a12 apple-s4 apple-s5 carmel", "v8.1a fullfp16"),
        ("a64fx", "v8.1a sve"),
        (
            "cortex-a55 cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77 cortex-a78 \
             cortex-a78ae cortex-a78c cortex-r82 cortex-r82ae cortex-x1 cortex-x1c exynos-m4 exynos-m5 \
             neoverse-e1 neoverse-n1 tsv110",
            "v8.1a dotprod fullfp16",
        ),
        ("apple-a13 apple-a14 apple-m1 apple-s6 apple-s7 apple-s8", "v8.4a fullfp16 sha3"),
        (
            "ampere1 ampere1a apple-a15 apple-a16 apple-a17 apple-m2 apple-m3 apple-s9 apple-s10 oryon-1",
            "v8.6a fullfp16 sha3",
        ),
        ("ampere1b", "v8.6a fullfp16 sha3 cssc"),
        ("ampere1c", "v8.6a sve2 sha3 cssc"),
        ("apple-a18 apple-m4", "v8.6a sha3 sme2 sme-f64f64 sme-i16i64"),
        ("apple-a19 apple-m5", "v8.6a sha3 sme2 sme-f64f64 sme-i16i64 cssc"),
        (
            "cobalt-100 cortex-a320 cortex-a510 cortex-a520 cortex-a520ae cortex-a710 cortex-a715 cortex-a720 \
             cortex-a720ae cortex-a725 cortex-x2 cortex-x3 cortex-x4 cortex-x925 neoverse-n2 neoverse-n3 \
             neoverse-v2 neoverse-v3 neoverse-v3ae",
            "v8.6a sve2",
        ),
        ("neoverse-512tvb neoverse-v1", "v8.6a sve sha3"),
        ("gb10 grace olympus", "v8.6a sve2 sha3"),
        ("fujitsu-monaka", "v8.8a sve2 sha3"),
        ("c1-nano c1-premium c1-pro c1-ultra", "v8.8a sve2 sme2"),
    ],
    ignored: "CONTEXTIDREL2 a320 a35 a510 a520 a520ae a53 a55 a57 a64fx a65 a710 a715 a72 a720 a720ae a73 a75 \
         a76 a77 a78 a78ae a78c addr-lsl-slow-14 aggressive-fma aggressive-interleaving \
         alternate-sextload-cvt-f32-pattern altnzcv alu-lsl-fast am ampere1 ampere1a ampere1b ampere1c amvs \
         apple-a10 apple-a11 apple-a12 apple-a13 apple-a14 apple-a15 apple-a16 apple-a17 apple-a7 \
         apple-a7-sysreg apple-m4 apple-m5 arith-bcc-fusion arith-cbz-fusion ascend-store-address \
         avoid-ldapur b16b16 balance-fp-ops brbe bti btie c1-nano c1-premium c1-pro c1-ultra call-saved-x10 \
         call-saved-x11 call-saved-x12 call-saved-x13 call-saved-x14 call-saved-x15 call-saved-x18 \
         call-saved-x8 call-saved-x9 carmel ccdp ccidx ccpp chk clrbhb cmh cmp-bcc-fusion cmpbr cortex-a725 \
         cortex-r82 cortex-r82ae cortex-x1 cortex-x2 cortex-x3 cortex-x4 cortex-x925 cpa crc \
         disable-fast-inc-vl disable-latency-sched-heuristic disable-ldp \
         disable-maximize-scalable-bandwidth disable-stp disable-unpredicated-ld-st-lower dit ecv el2vmsa \
         el3 enable-select-opt ete execute-only exynos-cheap-as-move exynosm3 exynosm4 falkor fgt \
         fix-cortex-a53-835769 flagm fmv force-32bit-jump-tables fpac fujitsu-monaka fuse-address \
         fuse-addsub-2reg-const1 fuse-adrp-add fuse-aes fuse-arith-logic fuse-crypto-eor fuse-csel \
         fuse-cset fuse-literals gcie gcs harden-sls-blr harden-sls-nocomdat harden-sls-retbr hbc hcx ite \
         kryo ldp-aligned-only lor ls64 lscp lse2 lsui max-interleave-factor-4 mec mpam mpamv2 mte mtetc \
         neoverse512tvb neoversee1 neoversen1 neoversen2 neoversen3 neoversev1 neoversev2 neoversev3 \
         neoversev3AE nmi no-bti-at-return-twice no-neg-immediates no-sve-fp-ld1r no-zcz-fp no-zcz-fpr64 nv \
         occmo olympus oryon-1 pan pan-rwv pauth pauth-lr pcdphint perfmon poe2 pops \
         predictable-select-expensive predres prfm-slc-target rand ras rasv2 rcpc rcpc-immo rcpc3 \
         reserve-lr-for-ra reserve-x1 reserve-x10 reserve-x11 reserve-x12 reserve-x13 reserve-x14 \
         reserve-x15 reserve-x18 reserve-x2 reserve-x20 reserve-x21 reserve-x22 reserve-x23 reserve-x24 \
         reserve-x25 reserve-x26 reserve-x27 reserve-x28 reserve-x3 reserve-x4 reserve-x5 reserve-x6 \
         reserve-x7 reserve-x9 rme saphira sb sel2 slow-misaligned-128store slow-paired-128 \
         slow-strqro-store spe spe-eef specres2 specrestrict ssbs store-pair-suppress stp-aligned-only \
         sve-aes2 sve-b16b16 sve-bfscale sve-bitperm tev the thunderx thunderx2t99 thunderx3t110 \
         thunderxt81 thunderxt83 thunderxt88 tlb-rmi tlbid tlbiw tme tpidr-el1 tpidr-el2 tpidr-el3 \
         tpidrro-el0 tracev8.4 trbe tsv110 uaops use-experimental-zeroing-pseudos \
         use-fixed-over-scalable-if-equal-cost use-postra-scheduler use-reciprocal-square-root \
         use-scalar-inc-vl use-wzr-to-vec-move vh wfxt xs zcm zcm-fpr128 zcm-fpr32 zcm-fpr64 zcm-gpr32 \
         zcm-gpr64 zcz zcz-fp-workaround zcz-fpr128 zcz-gp zcz-gpr32 zcz-gpr64",
};
