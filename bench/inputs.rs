//! Real libraries from Debian's packages, as IR and as the MIR that gmir takes.

use crate::run;

pub const GLOBAL_ISEL: &str = "-global-isel -global-isel-abort=2";

/// Header-only libraries: name, the macros that bring in the code, and the header.
const SCALAR: &[(&str, &str, &str)] = &[
    ("stb_dxt", "STB_DXT_IMPLEMENTATION", "stb/stb_dxt.h"),
    ("stb_image", "STB_IMAGE_IMPLEMENTATION STBI_NEON STBI_NO_THREAD_LOCALS", "stb/stb_image.h"),
    ("stb_image_resize", "STB_IMAGE_RESIZE_IMPLEMENTATION", "stb/stb_image_resize.h"),
    ("stb_image_write", "STB_IMAGE_WRITE_IMPLEMENTATION", "stb/stb_image_write.h"),
    ("stb_sprintf", "STB_SPRINTF_IMPLEMENTATION", "stb/stb_sprintf.h"),
    ("stb_truetype", "STB_TRUETYPE_IMPLEMENTATION", "stb/stb_truetype.h"),
    ("stb_vorbis", "", "stb/stb_vorbis.h"),
    ("xxhash", "XXH_STATIC_LINKING_ONLY XXH_IMPLEMENTATION", "xxhash.h"),
];

/// Libraries of inline functions, every one of which is compiled.
const VECTOR: &[(&str, &str)] = &[("cglm", "cglm/cglm.h"), ("simde_sse", "simde/x86/sse4.2.h")];
const SYSTEM_HEADERS: &str = "arm_acle arm_neon assert complex fenv float inttypes math stdbool stdio stdlib string";

/// Families of OpenCL's built-in functions in libclc, by the pattern of their mangled names.
const LIBCLC: &[(&str, &str)] = &[
    ("clc_integer", "(add_sat|sub_sat|mad_sat|abs|abs_diff|hadd|rhadd|mul_hi|mad_hi|mul24|mad24)(Dv[24]_)?[chstijlm]"),
    ("clc_bits", "(popcount|clz|ctz|rotate|upsample|bitselect)(Dv[24]_)?[chstijlm]"),
    ("clc_compare", "(min|max|clamp|fmin|fmax|isnan|isinf|isfinite|isnormal|signbit|select)(Dv[24]_)?([ijfd]|Dh)"),
    ("clc_geometry", "(dot|cross|length|distance|normalize|sign|step|smoothstep|mix|round)(Dv[234]_)?([fd]|Dh)"),
    ("clc_math", "(exp|exp2|log|log2|log1p|cbrt|sin|cos|tan|asin|atan|tanh|erf|hypot)([fd]|Dh)$"),
];

enum Source {
    C(String),
    Libclc(&'static str),
}

pub struct Input {
    pub name: &'static str,
    pub group: &'static str,
    source: Source,
}

pub fn all() -> Vec<Input> {
    let scalar = SCALAR.iter().map(|&(name, macros, header)| {
        let macros: String = macros.split_whitespace().map(|name| format!("#define {name}\n")).collect();
        Input {
            name,
            group: "scalar",
            source: Source::C(format!("#include <string.h>\n{macros}#include <{header}>\n")),
        }
    });
    let system: String = SYSTEM_HEADERS.split(' ').map(|header| format!("#include <{header}.h>\n")).collect();
    let vector = VECTOR.iter().map(|&(name, header)| {
        let text = format!("{system}#define static __attribute__((used)) static\n#include <{header}>\n");
        Input { name, group: "vector", source: Source::C(text) }
    });
    let amdgpu = LIBCLC.iter().map(|&(name, pattern)| Input { name, group: "gfx900", source: Source::Libclc(pattern) });
    scalar.chain(vector).chain(amdgpu).collect()
}

impl Input {
    /// Writes NAME.ll and NAME.mir.
    pub fn build(&self) {
        let name = self.name;
        run(&match &self.source {
            Source::C(text) => {
                std::fs::write("source.c", text).unwrap();
                format!(
                    "clang-22 --target=aarch64-linux-gnu -idirafter /usr/include -O2 -w -S -emit-llvm source.c -o {name}.ll"
                )
            }
            Source::Libclc(pattern) => {
                let library = "/usr/lib/clc/amdgcn-amd-amdhsa.bc";
                format!(
                    "llvm-extract-22 -S --recursive --keep-const-init --rfunc=^_Z[0-9]+{pattern} {library} -o {name}.ll"
                )
            }
        });
        run(&format!("{} {GLOBAL_ISEL} -stop-after=legalizer {name}.ll -o {name}.mir", self.llc()));
    }

    fn by_target<'a>(&self, aarch64: &'a str, amdgpu: &'a str) -> &'a str {
        if matches!(self.source, Source::C(_)) { aarch64 } else { amdgpu }
    }

    /// Every side goes without the two things that crash llc on MIR that it has read back.
    pub fn llc(&self) -> String {
        let target = self.by_target("", "-mcpu=gfx900 -amdgpuregbankcombiner-disable-rule=8");
        format!("llc-22 -O2 -relocation-model=pic -no-stack-coloring {target}")
    }

    pub fn replaced_passes(&self) -> &str {
        self.by_target("aarch64-postlegalizer-combiner,aarch64-postlegalizer-lowering", "amdgpu-postlegalizer-combiner")
    }

    pub fn resume(&self) -> &str {
        self.by_target("-start-before=regbankselect", "-start-after=amdgpu-postlegalizer-combiner")
    }
}
