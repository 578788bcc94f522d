//! One LLVM IR function for each operation at each type.
//!
//! A function is `void f(ptr %p, ptr %out)`. It loads `%x`, `%y` and `%z` of type `T` from 256 bytes apart, and stores
//! `%r`. No input makes it poison or undefined, and its NaNs are made alike, so two compilers must agree on every byte.

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub lanes: u32,
    pub bits: u32,
    pub is_float: bool,
}

impl Type {
    fn element(self) -> String {
        match (self.is_float, self.bits) {
            (false, bits) => format!("i{bits}"),
            (_, 16) => "half".into(),
            (_, 32) => "float".into(),
            (_, 64) => "double".into(),
            _ => "fp128".into(),
        }
    }

    fn text(self) -> String {
        if self.lanes == 1 { self.element() } else { format!("<{} x {}>", self.lanes, self.element()) }
    }

    fn label(self) -> String {
        format!("v{}{}{}", self.lanes, if self.is_float { 'f' } else { 'i' }, self.bits)
    }

    fn integer(self, bits: u32) -> Type {
        Type { bits, is_float: false, ..self }
    }

    fn scalar(self) -> Type {
        Type { lanes: 1, ..self }
    }

    fn splat(self, value: impl std::fmt::Display) -> String {
        if self.lanes == 1 { value.to_string() } else { format!("splat ({} {value})", self.element()) }
    }
}

pub struct Case {
    pub name: String,
    pub operand: Type,
    pub text: String,
}

fn types(is_float: bool, shapes: &[(&[u32], &[u32])]) -> Vec<Type> {
    let all = |(lanes, bits): &(&[u32], &[u32])| {
        let bits = bits.to_vec();
        lanes.iter().flat_map(|&lanes| bits.iter().map(move |&bits| Type { lanes, bits, is_float })).collect::<Vec<_>>()
    };
    shapes.iter().flat_map(all).collect()
}

fn integers() -> Vec<Type> {
    types(
        false,
        &[
            (&[1], &[1, 2, 7, 8, 11, 16, 24, 32, 33, 48, 64, 65, 96, 112, 128]),
            (&[2, 3, 4, 8], &[1, 8, 16, 32, 64]),
            (&[5, 16], &[1, 8, 16, 32]),
            (&[2, 4], &[5, 24]),
            (&[7, 12, 31, 32], &[8, 16]),
            (&[2], &[128]),
        ],
    )
}

fn floats() -> Vec<Type> {
    types(true, &[(&[1, 2], &[16, 32, 64, 128]), (&[3, 4, 5, 8, 16], &[16, 32, 64])])
}

/// `T` is the operands' type, `E` its lane, `B` its booleans, `R` the result's type, and `N` its width as a `T`.
fn case(name: &str, operand: Type, result: Type, body: &str) -> Case {
    let mut lines = String::new();
    for (index, value) in ["x", "y", "z"].iter().enumerate() {
        lines += &format!(
            "%p{value} = getelementptr i8, ptr %p, i64 {}; %{value} = load $T, ptr %p{value}, align 1;",
            256 * index
        );
    }
    let stored = result.integer(result.bits.next_power_of_two().max(8));
    lines += body;
    lines += &match (result.is_float, result.bits.is_multiple_of(8)) {
        (true, _) => format!(
            ";%nan = fcmp uno $R %r, %r; %bits = bitcast $R %r to {0}; \
             %s = select $B2 %nan, {0} {1}, {0} %bits; store {0} %s",
            stored.text(),
            stored.splat(-1)
        ),
        (_, true) => ";store $R %r".into(),
        _ => format!(";%s = zext $R %r to {0}; store {0} %s", stored.text()),
    };
    let words = [
        ("$B2", result.integer(1).text()),
        ("$T", operand.text()),
        ("$E", operand.element()),
        ("$B", operand.integer(1).text()),
        ("$I", operand.integer(32).text()),
        ("$R", result.text()),
        ("$N", operand.splat(operand.bits)),
        ("$1", operand.splat(1)),
        ("$K", operand.splat(operand.bits * 2 / 3)),
        ("$L", operand.lanes.to_string()),
        (";", "\n  ".into()),
    ];
    let lines = words.iter().fold(lines, |text, (word, meaning)| text.replace(word, meaning));
    let name = format!("{}_{}_{}", name.replace(['.', ' '], "_"), operand.label(), result.label());
    let text = format!(
        "define void @f_{name}(ptr %p, ptr %out) nounwind {{\nentry:\n  {lines}, ptr %out, align 1\n  ret void\n}}\n"
    );
    Case { name, operand, text }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(' ')
}

fn call(name: &str, count: usize, more: &str) -> String {
    format!("%r = call $R @llvm.{name}({}{more})", ["$T %x", "$T %y", "$T %z"][..count].join(", "))
}

/// What both integers and floats have.
fn moves(ty: Type, add: &mut impl FnMut(&str, Type, String)) {
    let test = if ty.is_float { "fcmp olt" } else { "icmp slt" };
    let flag = "%w = load i32, ptr %p; %c = trunc i32 %w to i1";
    add("select", ty, format!("%c = {test} $T %x, %z; %r = select $B %c, $T %y, $T %z"));
    add("select.whole", ty, format!("{flag}; %r = select i1 %c, $T %y, $T %z"));
    add("freeze", ty, "%r = freeze $T %x".into());
    let step = if ty.is_float { "fadd" } else { "add" };
    add(
        "phi",
        ty,
        format!(
            "br label %loop; loop: %i = phi i32 [0, %entry], [%j, %loop]; %a = phi $T [%x, %entry], [%r, %loop]; \
             %b = phi $T [%y, %entry], [%a, %loop]; %r = {step} $T %a, %b; %j = add i32 %i, 1; \
             %c = icmp ult i32 %j, 3; br i1 %c, label %loop, label %exit; exit:"
        ),
    );
    if ty.lanes == 1 {
        return;
    }
    let index = "%w = load i32, ptr %pz; %i = urem i32 %w, $L";
    add("extract", ty.scalar(), format!("%r = extractelement $T %x, i32 {}", ty.lanes - 1));
    add("extract.at", ty.scalar(), format!("{index}; %r = extractelement $T %x, i32 %i"));
    add("insert", ty, format!("%e = load $E, ptr %py; %r = insertelement $T %x, $E %e, i32 {}", ty.lanes - 1));
    add("insert.at", ty, format!("{index}; %e = load $E, ptr %py; %r = insertelement $T %x, $E %e, i32 %i"));
    for (lanes, stride) in [(ty.lanes, 1), (ty.lanes, 5), (2 * ty.lanes, 1), (ty.lanes.div_ceil(2), 2), (3, 7), (8, 3)]
    {
        let first = if lanes == ty.lanes { 1 } else { 0 };
        let mask: Vec<String> = (0..lanes).map(|i| format!("i32 {}", (first + i * stride) % (2 * ty.lanes))).collect();
        if lanes > 1 {
            let body = format!("%r = shufflevector $T %x, $T %y, <{lanes} x i32> <{}>", mask.join(", "));
            add(&format!("shuffle{stride}"), Type { lanes, ..ty }, body);
        }
    }
}

fn integer_cases(ty: Type, add: &mut impl FnMut(&str, Type, String)) {
    for op in words("add sub mul and or xor") {
        add(op, ty, format!("%r = {op} $T %x, %y"));
    }
    for op in words("eq ne ult ule sgt sge") {
        add(op, ty.integer(1), format!("%r = icmp {op} $T %x, %y"));
    }
    for op in words("smin smax umin umax uadd.sat sadd.sat usub.sat ssub.sat") {
        add(op, ty, call(op, 2, ""));
    }
    for (op, more) in [("ctpop", ""), ("bitreverse", ""), ("ctlz", ", i1 0"), ("cttz", ", i1 0"), ("abs", ", i1 0")] {
        add(op, ty, call(op, 1, more));
    }
    if ty.bits.is_multiple_of(16) {
        add("bswap", ty, call("bswap", 1, ""));
    }
    for op in words("uadd sadd usub ssub umul smul") {
        let pair =
            format!("%t = call {{$T, $B}} @llvm.{op}.with.overflow($T %x, $T %y); %v = extractvalue {{$T, $B}} %t, 0");
        add(
            &format!("{op}o"),
            ty,
            format!("{pair}; %o = extractvalue {{$T, $B}} %t, 1; %r = select $B %o, $T %z, $T %v"),
        );
    }
    if ty.bits > 2 {
        for op in words("udiv sdiv urem srem") {
            add(op, ty, format!("%h = lshr $T %y, $K; %d = or $T %h, $1; %r = {op} $T %x, %d"));
        }
        for op in words("shl lshr ashr") {
            add(op, ty, format!("%n = urem $T %y, $N; %r = {op} $T %x, %n"));
            add(&format!("{op}.by"), ty, format!("%r = {op} $T %x, $K"));
        }
        for op in words("ushl.sat sshl.sat") {
            add(op, ty, format!("%n = urem $T %y, $N; {}", call(op, 1, ", $T %n")));
        }
        for op in words("fshl fshr") {
            add(op, ty, call(op, 3, ""));
            add(&format!("{op}.by"), ty, call(op, 2, ", $T $K"));
            add(&format!("{op}.rotate"), ty, call(op, 1, ", $T %x, $T %y"));
        }
        for (op, extend) in [("mulhu", "zext"), ("mulhs", "sext")].into_iter().filter(|_| ty.bits <= 64) {
            let wide = ty.integer(2 * ty.bits);
            let (name, half) = (wide.text(), wide.splat(ty.bits));
            let product =
                format!("%a = {extend} $T %x to {name}; %b = {extend} $T %y to {name}; %m = mul {name} %a, %b");
            add(op, ty, format!("{product}; %h = lshr {name} %m, {half}; %r = trunc {name} %h to $T"));
        }
        words("scmp ucmp").for_each(|op| add(op, ty.integer(8), call(op, 2, "")));
    }
    for to in
        [1, 8, 16, 24, 32, 64, 128].map(|bits| ty.integer(bits)).into_iter().filter(|to| to.lanes * to.bits <= 1024)
    {
        let ops = if to.bits < ty.bits { "trunc" } else { "zext sext" };
        words(ops).filter(|_| to != ty).for_each(|op| add(op, to, format!("%r = {op} $T %x to $R")));
        if to.bits > 1 && to.bits < 128 {
            let masks = "%a = icmp ult $T %x, %y; %b = icmp slt $T %y, %z; %c = xor $B %a, %b";
            add("masks", to, format!("{masks}; %r = sext $B %c to $R"));
        }
    }
    for to in floats().into_iter().filter(|to| to.lanes == ty.lanes) {
        words("sitofp uitofp").for_each(|op| add(op, to, format!("%r = {op} $T %x to $R")));
    }
    for to in integers().into_iter().filter(|to| to.lanes * to.bits == ty.lanes * ty.bits && *to != ty) {
        add(
            "bitcast",
            to,
            "%a = sub $T %x, %y; %b = bitcast $T %a to $R; %c = load $R, ptr %pz, align 1; %r = add $R %b, %c".into(),
        );
    }
    for op in words("add mul and or xor smin smax umin umax").filter(|_| ty.lanes > 1) {
        add(&format!("reduce.{op}"), ty.scalar(), call(&format!("vector.reduce.{op}"), 1, ""));
    }
}

fn float_cases(ty: Type, add: &mut impl FnMut(&str, Type, String)) {
    for op in words("fadd fsub fmul fdiv frem") {
        add(op, ty, format!("%r = {op} $T %x, %y"));
    }
    add("fneg", ty, "%r = fneg $T %x".into());
    for op in words("oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une") {
        add(op, ty.integer(1), format!("%r = fcmp {op} $T %x, %y"));
    }
    for op in words("fabs sqrt ceil floor trunc rint nearbyint round roundeven sin exp2 log10") {
        add(op, ty, call(op, 1, ""));
    }
    // SelectionDAG crashes on the minimum of two quads.
    let extremes = if ty.bits < 128 { " minimum maximum" } else { "" };
    words(&format!("copysign pow{extremes}")).for_each(|op| add(op, ty, call(op, 2, "")));
    add("fma", ty, call("fma", 3, ""));
    add(
        "ldexp",
        ty,
        format!(
            "%w = load $I, ptr %py, align 1; %n = srem $I %w, {}; {}",
            ty.integer(32).splat(40),
            call("ldexp", 1, ", $I %n")
        ),
    );
    for op in words("modf sincos") {
        let pair = format!("%t = call {{$T, $T}} @llvm.{op}($T %x); %a = extractvalue {{$T, $T}} %t, 0");
        add(op, ty, format!("{pair}; %b = extractvalue {{$T, $T}} %t, 1; %r = fsub $T %a, %b"));
    }
    for mask in [1, 2, 3, 0x18, 0x60, 0x90, 0x108, 0x1f8, 0x204, 0x207, 0x155, 0x2aa, 0x3c0] {
        add(&format!("class{mask}"), ty.integer(1), call("is.fpclass", 1, &format!(", i32 {mask}")));
    }
    for to in floats().into_iter().filter(|to| to.lanes == ty.lanes && *to != ty) {
        let op = if to.bits < ty.bits { "fptrunc" } else { "fpext" };
        add(op, to, format!("%r = {op} $T %x to $R"));
    }
    for to in [8, 16, 24, 32, 64, 128].map(|bits| ty.integer(bits)).into_iter().filter(|to| to.lanes * to.bits <= 1024)
    {
        for op in words("fptosi fptoui") {
            add(&format!("{op}.sat"), to, call(&format!("{op}.sat"), 1, ""));
            let small = format!(
                "%w = load {0}, ptr %py, align 1; %h = lshr {0} %w, {1}; %f = uitofp {0} %h to $T",
                ty.integer(8).text(),
                ty.integer(8).splat(1)
            );
            add(op, to, format!("{small}; %r = {op} $T %f to $R"));
        }
    }
    if ty.lanes > 1 {
        for op in words("fadd fmul") {
            add(
                &format!("reduce.{op}"),
                ty.scalar(),
                format!("%e = load $E, ptr %py; %r = call $E @llvm.vector.reduce.{op}($E %e, $T %x)"),
            );
        }
        words("fminimum fmaximum")
            .filter(|_| ty.bits < 128)
            .for_each(|op| add(op, ty.scalar(), call(&format!("vector.reduce.{op}"), 1, "")));
    }
}

pub fn all() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for ty in integers().into_iter().chain(floats()) {
        let mut add = |name: &str, result: Type, body: String| cases.push(case(name, ty, result, &body));
        moves(ty, &mut add);
        if ty.is_float { float_cases(ty, &mut add) } else { integer_cases(ty, &mut add) }
    }
    // SelectionDAG stores only two of the three bytes of the first, and crashes on the second.
    cases.retain(|case| !["trunc_v3i64_v3i8", "ldexp_v2f128_v2f128"].contains(&&*case.name));
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases.dedup_by(|a, b| a.name == b.name);
    cases
}
