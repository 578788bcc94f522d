//! The options of clang's code generator, in llc's spelling. The rest reach llc inside the IR.

use super::jobs::Job;

/// A spelling that ends in `=` has its value attached, and one that ends in a blank has it in the next word.
const SPELLINGS: &[(&str, &str)] = &[
    ("-mrelocation-model ", "-relocation-model="),
    ("-target-cpu ", "-mcpu="),
    ("-target-abi ", "-target-abi="),
    ("-mthread-model ", "-thread-model="),
    ("-split-dwarf-file ", "-split-dwarf-file="),
    ("-split-dwarf-output ", "-split-dwarf-output="),
    ("-mllvm ", ""),
    ("-mcmodel=", "-code-model="),
    ("-mtls-size=", "-tls-size="),
    ("-exception-model=", "-exception-model="),
    ("-debugger-tuning=", "-debugger-tune="),
    ("-falign-loops=", "-align-loops="),
    ("-fbinutils-version=", "-binutils-version="),
    ("-fbasic-block-sections=", "-basic-block-sections="),
    ("-femit-dwarf-unwind=", "-emit-dwarf-unwind="),
    ("-ffp-contract=fast", "-fp-contract=fast"),
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-fno-unique-section-names", "-unique-section-names=false"),
    ("-funique-basic-block-section-names", "-unique-basic-block-section-names"),
    ("-fseparate-named-sections", "-separate-named-sections"),
    ("-fbasic-block-address-map", "-basic-block-address-map"),
    ("-fsplit-machine-functions", "-split-machine-functions"),
    ("-fstack-size-section", "-stack-size-section"),
    ("-fno-zero-initialized-in-bss", "-nozero-initialized-in-bss"),
    ("-fno-use-init-array", "-use-ctors"),
    ("-femulated-tls", "-emulated-tls"),
    ("-faddrsig", "-addrsig"),
    ("-fforce-dwarf-frame", "-force-dwarf-frame-section"),
    ("-fno-verbose-asm", "-asm-verbose=false"),
    ("-fno-dwarf-directory-asm", "-dwarf-directory=false"),
    ("-no-integrated-as", "-no-integrated-as"),
    ("-gstrict-dwarf", "-strict-dwarf"),
    ("-gdwarf64", "-dwarf64"),
    ("-gdwarf-aranges", "-generate-arange-section"),
    ("-massembler-fatal-warnings", "-fatal-warnings"),
    ("--crel", "-crel"),
    ("--gsframe", "-gsframe"),
    ("-mmapsyms=implicit", "-implicit-mapsyms"),
];

/// Options that llc cannot honour, or not across a MIR file, each with the driver's name for it.
const ONLY_CLANG: &[(&str, &str)] = &[
    ("-stack-usage-file", "-fstack-usage"),
    ("--compress-debug-sections", "-gz"),
    ("-opt-record-file", "-fsave-optimization-record"),
    ("-fembed-bitcode=", "-fembed-bitcode"),
];

/// An option of this job that rules llc out.
pub fn only_clang(job: &Job) -> Option<&'static str> {
    let is_given = |flag: &str| job.words.iter().any(|word| word.as_encoded_bytes().starts_with(flag.as_bytes()));
    ONLY_CLANG.iter().find(|(flag, _)| is_given(flag)).map(|(_, name)| *name)
}

/// The flags with which llc compiles `ir` as `job` would.
pub fn for_llc(job: &Job, ir: &str) -> Vec<String> {
    let words = || job.words.iter().filter_map(|word| word.to_str());
    let level = match words().filter_map(|word| word.strip_prefix("-O")).next_back() {
        None | Some("0") => 0,
        Some("" | "1" | "g") => 1,
        Some("2" | "s" | "z") => 2,
        Some(_) => 3,
    };
    let mut flags = vec![format!("-O{level}")];
    for (clang, llc) in SPELLINGS {
        let values: Vec<&str> = match clang.strip_suffix(' ') {
            Some(flag) => job.values(flag).collect(),
            None if clang.ends_with('=') => words().filter_map(|word| word.strip_prefix(clang)).collect(),
            None => words().filter(|word| word == clang).map(|_| "").collect(),
        };
        flags.extend(values.iter().map(|value| format!("{llc}{value}")));
    }
    // Inline assembly looks for its `.include` files there.
    flags.extend(job.values("-I").map(|folder| format!("-I={folder}")));
    flags.extend(shared_features(job, ir).map(|feature| format!("-mattr={feature}")));
    flags
}

/// The job's features on which all functions agree. In clang a function's own features win; in llc `-mattr` does.
fn shared_features<'a>(job: &'a Job, ir: &'a str) -> impl Iterator<Item = &'a str> {
    let groups = ir.lines().filter(|line| line.starts_with("attributes #"));
    let lists: Vec<&str> =
        groups.filter_map(|line| line.split_once("\"target-features\"=\"")?.1.split('"').next()).collect();
    job.values("-target-feature").filter(move |feature| {
        let enables = |list: &str| list.split(',').any(|own| own.strip_prefix('+') == feature.get(1..));
        lists.iter().all(|list| enables(list) == feature.starts_with('+'))
    })
}
