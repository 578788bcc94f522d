//! Legal AArch64 MIR of about a given number of instructions, in shapes that would show a quadratic pass.

use std::fmt::Write;

type Generator = fn(usize) -> String;

pub const SHAPES: &[(&str, Generator)] =
    &[("chain", chain), ("wide", wide), ("blocks", blocks), ("loops", loops), ("functions", functions)];

/// A function of `%0`, `%1` and the pointer `%2`, under construction.
struct Body {
    text: String,
    next: usize,
}

impl Body {
    fn new(name: usize) -> Body {
        let mut body = Body { text: format!("---\nname: f{name}\nlegalized: true\nbody: |\n  bb.0:\n"), next: 3 };
        body.line("%0:_(s64) = COPY $x0\n    %1:_(s64) = COPY $x1\n    %2:_(p0) = COPY $x2");
        body
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "    {line}").unwrap();
    }

    fn block(&mut self, number: usize) {
        writeln!(self.text, "  bb.{number}:").unwrap();
    }

    fn value(&mut self, ty: &str, instruction: &str) -> usize {
        writeln!(self.text, "    %{}:_({ty}) = {instruction}", self.next).unwrap();
        self.next += 1;
        self.next - 1
    }

    /// Four instructions on `from`. They vary with their position, and rules apply to some of them.
    fn step(&mut self, from: usize) -> usize {
        let pick = self.next.wrapping_mul(0x9e37_79b9) >> 12;
        let opcode = |shift: usize| ["G_ADD", "G_XOR", "G_SUB", "G_MUL", "G_ADD"][(pick >> shift) % 5];
        let constant = self.value("s64", &format!("G_CONSTANT i64 {}", 1 + pick % 62));
        let first =
            self.value("s64", &format!("{} %{from}, %{constant}", ["G_SHL", "G_LSHR", "G_MUL", "G_AND"][pick % 4]));
        let second = self.value("s64", &format!("{} %{first}, %1", opcode(4)));
        self.value("s64", &format!("{} %{second}, %{from}", opcode(8)))
    }

    fn branch(&mut self, on: usize, taken: usize, otherwise: usize) {
        let condition = self.value("s32", &format!("G_ICMP intpred(ult), %{on}, %1"));
        self.line(&format!("G_BRCOND %{condition}, %bb.{taken}\n    G_BR %bb.{otherwise}"));
    }

    fn finish(mut self, result: usize) -> String {
        self.line(&format!("$x0 = COPY %{result}\n    RET_ReallyLR implicit $x0"));
        self.text + "...\n"
    }
}

fn named_chain(name: usize, count: usize) -> String {
    let mut body = Body::new(name);
    let last = (0..count / 4).fold(0, |from, _| body.step(from));
    body.finish(last)
}

/// Each value depends on the one before.
fn chain(count: usize) -> String {
    named_chain(0, count)
}

/// One block of independent loads, arithmetic and stores.
fn wide(count: usize) -> String {
    let mut body = Body::new(0);
    for index in 0..count / 8 {
        let offset = body.value("s64", &format!("G_CONSTANT i64 {}", 8 * index));
        let address = body.value("p0", &format!("G_PTR_ADD %2, %{offset}"));
        let loaded = body.value("s64", &format!("G_LOAD %{address} :: (load (s64))"));
        let result = body.step(loaded);
        body.line(&format!("G_STORE %{result}, %{address} :: (store (s64))"));
    }
    body.finish(0)
}

/// A block for every ten instructions, in a row of triangles.
fn blocks(count: usize) -> String {
    let (mut body, mut value) = (Body::new(0), 0);
    for head in (0..count / 10).step_by(2) {
        let before = body.step(value);
        body.branch(before, head + 1, head + 2);
        body.block(head + 1);
        let inside = (0..3).fold(before, |from, _| body.step(from));
        body.block(head + 2);
        value = body.value("s64", &format!("G_PHI %{before}, %bb.{head}, %{inside}, %bb.{}", head + 1));
    }
    body.finish(value)
}

/// One nest, a loop deeper for every twelve instructions.
fn loops(count: usize) -> String {
    let (mut body, mut value, depth) = (Body::new(0), 0, count / 12);
    // The headers define five values each, and then so do the latches, from the inside out.
    let from_latch = |level: usize| 3 + 5 * depth + 5 * (depth - level) + 3;
    for level in 1..=depth {
        body.block(level);
        let latch = 2 * depth + 1 - level;
        let phi = body.value("s64", &format!("G_PHI %{value}, %bb.{}, %{}, %bb.{latch}", level - 1, from_latch(level)));
        value = body.step(phi);
    }
    for level in (1..=depth).rev() {
        body.block(2 * depth + 1 - level);
        value = body.step(value);
        assert_eq!(value, from_latch(level));
        body.branch(value, level, 2 * depth + 2 - level);
    }
    body.block(2 * depth + 1);
    body.finish(value)
}

/// Functions of 25 instructions.
pub fn functions(count: usize) -> String {
    (0..count / 25).map(|name| named_chain(name, 20)).collect()
}
