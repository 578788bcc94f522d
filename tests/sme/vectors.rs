//! Seeded IR for vectors and scalars in streaming mode: each operation at each type, and random permutes.

use std::fmt::Write;

const INTEGERS: [(u32, u32); 9] = [(16, 8), (8, 8), (8, 16), (4, 16), (4, 32), (2, 32), (2, 64), (1, 32), (1, 64)];
const FLOATS: [(u32, u32); 8] = [(8, 16), (4, 16), (4, 32), (2, 32), (2, 64), (1, 16), (1, 32), (1, 64)];

/// `T` is the type, `I` the integers of its shape, `W` and `N` those of twice and half the width, and `B` its booleans.
/// `{3}` is a splat. Steps are separated by `;`, and the last one defines `%r`.
const ON_INTEGERS: &str = "\
add T %a, %b|sub T %a, %b|mul T %a, %b|and T %a, %b|or T %a, %b|xor T %a, %b|xor T %a, {-1}|sub T {5}, %a
add T %a, {-7}|mul T %a, {-93}|and T %a, {60}|or T %a, {77}|shl T %a, {3}|lshr T %a, {7}|ashr T %a, {1}
%n = and T %b, {7};shl T %a, %n|%n = and T %b, {7};lshr T %a, %n|%n = and T %b, {7};ashr T %a, %n
%m = mul T %a, %b;add T %m, %c|%m = mul T %a, %b;sub T %c, %m|%m = lshr T %a, {2};add T %m, %c|%m = ashr T %a, {2};add T %c, %m
%m = or T %a, %b;xor T %m, {-1}|%m = and T %a, %b;xor T %m, {-1}|%m = xor T %a, %b;xor T %m, %c|%m = xor T %a, {-1};and T %m, %c
%m = xor T %a, %b;%n = and T %m, %c;xor T %n, %b|%n = or T %b, {1};udiv T %a, %n|%n = and T %b, {63};%m = or T %n, {1};srem T %a, %m
%m = trunc T %a to N;sext N %m to T|%m = trunc T %a to N;zext N %m to T|%m = trunc T %a to B;select B %m, T %b, T %c
%x = sext T %a to W;%y = sext T %b to W;%m = mul W %x, %y;%h = lshr W %m, {5};trunc W %h to T
%x = zext T %a to W;%y = zext T %b to W;%m = sub W %x, %y;%h = lshr W %m, {1};trunc W %h to T
%x = zext T %a to W;%y = zext T %b to W;%m = add W %x, %y;%h = lshr W %m, {1};trunc W %h to T
%m = icmp eq i8 %flag, 1;select i1 %m, T %a, T %b";
const ON_SCALABLE: &str = "\
%i = call I @llvm.stepvector();bitcast I %i to T|call T @llvm.vector.reverse(T %a)
%i = bitcast T %a to I;%m = trunc I %i to B;call T @llvm.masked.load(ptr %at.b, B %m, T %c)
%i = bitcast T %a to I;%m = trunc I %i to B;%z = zext B %m to I;bitcast I %z to T
%i = bitcast T %a to I;%m = trunc I %i to B;%n = icmp slt I %i, zeroinitializer;%o = or B %m, %n;%x = xor B %o, %m;\
%f = trunc i8 %flag to i1;%y = select i1 %f, B %x, B %m;%z = select B %n, B %y, B %o;select B %z, T %b, T %c";
const INTEGER_CALLS: [(&str, &str); 4] = [
    ("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat", "T %a, T %b|T %a, T {100}|T %a, T {-2}"),
    ("ctpop bitreverse", "T %a"),
    ("abs ctlz cttz", "T %a, i1 0"),
    ("fshl", "T %a, T %b, T {3}"),
];
const ON_FLOATS: &str = "\
fneg T %a|%i = call I @llvm.fptosi.sat(T %a);sitofp I %i to T|%i = call I @llvm.fptoui.sat(T %a);uitofp I %i to T
%i = bitcast T %a to I;sitofp I %i to T|%i = call I @llvm.fptosi.sat(T %a);bitcast I %i to T|call T @llvm.copysign(T %a, T %b)";
/// The payload of a NaN that these make is the compiler's choice.
const ARITHMETIC: &str = "fadd T %a, %b|fsub T %a, {1.5}|fmul T %a, {-0.0}|fdiv T %a, %b";
const FLOAT_CALLS: [(&str, &str); 3] = [
    ("fabs sqrt ceil floor trunc round roundeven rint nearbyint", "T %a"),
    ("minimum maximum", "T %a, T %b"),
    ("fma", "T %a, T %b, T %c"),
];

/// Whether gmir selects a case on scalable vectors, which must fit one register.
fn suits_scalable(case: &str, bits: u32) -> bool {
    let is_too_wide = case.contains('W') || case.starts_with("%o = fpext");
    let is_too_narrow =
        (case.contains('N') && bits == 8) || ((case.contains("udiv") || case.contains("srem")) && bits < 32);
    !is_too_wide && !is_too_narrow && !case.contains("fshl")
}

fn cases_of(text: &str) -> impl Iterator<Item = String> {
    text.split(['|', '\n']).map(str::to_owned)
}

fn calls(table: &[(&str, &str)]) -> Vec<String> {
    let of = |names: &str, arguments| {
        let call = |name| cases_of(arguments).map(move |arguments| format!("call T @llvm.{name}({arguments})"));
        names.split(' ').flat_map(call).collect::<Vec<_>>()
    };
    table.iter().flat_map(|(names, arguments)| of(names, *arguments)).collect()
}

fn compares(opcode: &str, predicates: &str, operands: &str) -> Vec<String> {
    let uses =
        ["select B %m, T %b, T %c", "%s = sext B %m to I;bitcast I %s to T", "select B %m, T %c, T zeroinitializer"];
    let all = predicates.split(' ').flat_map(|predicate| cases_of(operands).map(move |pair| (predicate, pair)));
    all.enumerate()
        .map(|(at, (test, pair))| format!("%m = {opcode} {test} T {pair};{}", uses[(at + at / 3) % 3]))
        .collect()
}

/// A shuffle, and a vector built from scalars, constants and lanes.
fn permutes(lanes: u32, next: &mut impl FnMut(u32) -> u32) -> [String; 2] {
    let (span, period) = ([lanes, 2 * lanes][next(2) as usize], 1 << next(5));
    let mask: Vec<String> = (0..lanes).map(|_| format!("i32 {}", next(span))).collect();
    let picks: Vec<u32> = (0..period).map(|_| next(6)).collect();
    let mut steps = String::from("%x = load E, ptr %in;%y = load E, ptr %at.b;%v0 = freeze T %c");
    for lane in 0..lanes {
        let value = ["%x", "%y", "zeroinitializer", &format!("%e{lane}"), "%x", ""]
            [picks[(lane % period) as usize] as usize]
            .to_owned();
        let _ = write!(steps, ";%e{lane} = extractelement T %a, i32 {};%v{} = ", next(lanes), lane + 1);
        let _ = match value.is_empty() {
            true => write!(steps, "freeze T %v{lane}"),
            false => write!(steps, "insertelement T %v{lane}, E {value}, i32 {lane}"),
        };
    }
    [format!("shufflevector T %a, T %b, <{lanes} x i32> <{}>", mask.join(", ")), format!("{steps};freeze T %v{lanes}")]
}

/// How the cases get their vectors.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Scalable,
    /// Loaded and stored whole.
    Fixed,
    /// Built from scalars, carried round a loop, and taken apart.
    FromLanes,
}

/// The steps before and after a case.
fn surroundings(form: Form, lanes: u32) -> [String; 2] {
    if form != Form::FromLanes {
        return ["%a = load T, ptr %in;%b = load T, ptr %at.b;%c = load T, ptr %at.c", "store T %r, ptr %out"]
            .map(Into::into);
    }
    let (mut before, mut after) = (
        String::new(),
        String::from(
            "%more = add i32 %turn, 1;%again = icmp ult i32 %more, 2;br i1 %again, label %loop, label %done;done:",
        ),
    );
    for lane in 0..lanes {
        for (name, base) in [("first", "in"), ("b", "at.b"), ("c", "at.c")] {
            let old = if lane == 0 { "poison".into() } else { format!("%{name}.{lane}") };
            let new = if lane + 1 == lanes { name.into() } else { format!("{name}.{}", lane + 1) };
            let _ = write!(
                before,
                "%p.{new} = getelementptr E, ptr %{base}, i64 {lane};%e.{new} = load volatile E, ptr %p.{new};"
            );
            let _ = write!(before, "%{new} = insertelement T {old}, E %e.{new}, i32 {lane};");
        }
        let _ = write!(
            after,
            ";%r.{lane} = extractelement T %r, i32 {lane};%to.{lane} = getelementptr E, ptr %out, i64 {lane}"
        );
        let _ = write!(after, ";store volatile E %r.{lane}, ptr %to.{lane}");
    }
    [
        before + "br label %loop;loop:;%a = phi T [%first, %0], [%r, %loop];%turn = phi i32 [0, %0], [%more, %loop]",
        after,
    ]
}

/// A module of cases for driver.c, with these attributes.
pub fn module(mut seed: u64, form: Form, attributes: &str) -> String {
    let is_scalable = form == Form::Scalable;
    let scale = if is_scalable { "vscale x " } else { "" };
    let vector =
        |lanes: u32, lane: &str| if lanes == 1 { lane.to_owned() } else { format!("<{scale}{lanes} x {lane}>") };
    let mut next = |below: u32| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as u32 % below
    };
    let mut text = String::from("target triple = \"aarch64-unknown-linux-gnu\"\n");
    for (is_float, (lanes, bits)) in INTEGERS.map(|ty| (false, ty)).into_iter().chain(FLOATS.map(|ty| (true, ty))) {
        if is_scalable && lanes * bits != 128 || form == Form::FromLanes && !(2..=4).contains(&lanes) {
            continue;
        }
        let element =
            if is_float { ["half", "float", "double"][bits as usize / 32].into() } else { format!("i{bits}") };
        let mut cases: Vec<String> = cases_of(if is_float { ON_FLOATS } else { ON_INTEGERS }).collect();
        if is_float {
            let settled = |case| format!("%f = {case};%m = fcmp uno T %f, %f;select B %m, T %c, T %f");
            let resized = ["half", "float", "double"].into_iter().zip([16, 32, 64]).filter(|(_, other)| *other != bits);
            cases.extend(cases_of(ARITHMETIC).chain(calls(&FLOAT_CALLS)).map(settled));
            for (other, [there, back]) in resized.map(|(name, other)| {
                (vector(lanes, name), if other > bits { ["fpext", "fptrunc"] } else { ["fptrunc", "fpext"] })
            }) {
                let convert = format!("%o = {there} T %a to {other};%p = freeze {other} %o;");
                cases.push(convert + &settled(format!("{back} {other} %p to T")));
            }
            cases.extend(compares(
                "fcmp",
                "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno",
                "%a, %b|%a, {0.0}|{0.0}, %a",
            ));
        } else {
            cases.extend(calls(&INTEGER_CALLS));
            cases.extend(compares("icmp", "eq ne sgt sge slt sle ugt uge ult ule", "%a, %b|%a, {2}|%a, {-16}"));
            let reductions =
                "add and or xor smin smax umin umax".split(' ').map(|name| format!("vector.reduce.{name}(T %a)"));
            for call in reductions.chain(["ctpop(E %e)".into()]).filter(|_| lanes > 1) {
                let splat = format!(
                    "%v = insertelement T poison, E %s, i32 0;shufflevector T %v, T poison, {} zeroinitializer",
                    vector(lanes, "i32")
                );
                cases.push(format!("%e = extractelement T %a, i32 1;%s = call E @llvm.{call};{splat}"));
            }
        }
        if is_scalable {
            cases.extend(cases_of(ON_SCALABLE));
            cases.retain(|case| suits_scalable(case, bits));
        } else if lanes > 1 {
            cases.extend((0..8).flat_map(|_| permutes(lanes, &mut next)));
        }
        let [before, after] = surroundings(form, lanes);
        for (number, case) in cases.iter().enumerate() {
            let (steps, last) = case.rsplit_once(';').unwrap_or(("", case));
            let mut body = format!(
                "%at.b = getelementptr i8, ptr %in, i64 256;%at.c = getelementptr i8, ptr %in, i64 512;%flag = load i8, ptr %in;\
                 {before};{steps};%r = {last};{after}"
            );
            while let Some((before, (value, after))) =
                body.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
            {
                let lane = if before.ends_with("W %m, ") { format!("i{}", 2 * bits) } else { element.clone() };
                let splat = if lanes == 1 { value.to_owned() } else { format!("splat ({lane} {value})") };
                body = format!("{before}{splat}{after}");
            }
            for (name, width) in [('I', bits), ('W', 2 * bits), ('N', bits / 2), ('B', 1)] {
                body = body.replace(name, &vector(lanes, &format!("i{width}")));
            }
            let body = body.replace('T', &vector(lanes, &element)).replace('E', &element).replace(';', "\n  ");
            let _ = writeln!(
                text,
                "define void @v{lanes}{element}_{number}(ptr %in, ptr %out) #0 {{\n  {body}\n  ret void\n}}"
            );
        }
    }
    text + &format!("attributes #0 = {{ nounwind {attributes} }}\n")
}
