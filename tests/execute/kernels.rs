//! Seeded vector functions in LLVM IR.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Lanes, element and its width. The floats come last.
const VECTORS: [(usize, &str, usize); 12] = [
    (8, "i8", 8),
    (16, "i8", 8),
    (4, "i16", 16),
    (8, "i16", 16),
    (2, "i32", 32),
    (4, "i32", 32),
    (2, "i64", 64),
    (4, "half", 16),
    (8, "half", 16),
    (2, "float", 32),
    (4, "float", 32),
    (2, "double", 64),
];

/// Marks a lane of a shuffle mask as undefined.
pub const UNDEFINED: &str = "i32 undef";

pub struct Kernel {
    pub result: String,
    pub bits: usize,
    pub parameters: String,
    /// It defines `%r`.
    pub body: String,
}

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u8) -> Dice {
        Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of NEON's permutes, or any lanes at all.
    fn permute(&mut self, x: &[usize], y: &[usize]) -> Vec<usize> {
        let (both, n) = ([x, y].concat(), x.len());
        let (kind, odd, at, flip) = (self.below(8), self.below(2), self.below(n), self.pick(&[1, 3, 7, 15]));
        let source = |lane: usize| match kind {
            0 => lane + at,
            1 => (lane ^ flip) % n,
            2 => lane % 2 * n + lane / 2 + odd * n / 2,
            3 => 2 * lane + odd,
            4 => lane % 2 * n + lane - lane % 2 + odd,
            5 => at,
            6 if lane != at => lane,
            _ => self.below(2 * n),
        };
        (0..n).map(source).map(|lane| both[lane]).collect()
    }
}

pub fn shuffle(dice: &mut Dice) -> Kernel {
    let (n, element, width) = dice.pick(&VECTORS);
    let mut values: Vec<Vec<usize>> = vec![(0..n).collect(), (n..2 * n).collect()];
    for _ in 0..=dice.below(2) {
        let other = dice.pick(&values);
        values.push(dice.permute(&values[values.len() - 1], &other));
    }
    let odds = dice.pick(&[0, 0, 1, 3]);
    let spell = |lane: &usize| if dice.below(8) < odds { UNDEFINED.to_owned() } else { format!("i32 {lane}") };
    let mask = values[values.len() - 1].iter().map(spell).collect::<Vec<_>>().join(", ");
    let ty = format!("<{n} x {element}>");
    let body = format!("%r = shufflevector {ty} %a, {ty} %b, <{n} x i32> <{mask}>");
    Kernel { parameters: format!("{ty} %a, {ty} %b"), result: ty, bits: n * width, body }
}

pub fn build_vector(dice: &mut Dice) -> Kernel {
    let (n, element, width) = dice.pick(&VECTORS);
    let ty = format!("<{n} x {element}>");
    let pool: Vec<&str> = (0..3).map(|_| dice.pick(&["%a", "%b", "%c", "zeroinitializer", "lane"])).collect();
    let pattern: Vec<&str> = (0..dice.pick(&[2, 4, n])).map(|_| dice.pick(&pool)).collect();
    let (mut body, mut built, offset) = (String::new(), "poison".to_owned(), dice.below(2) * dice.below(n));
    for lane in 0..n {
        let value = pattern[lane % pattern.len()].replace("lane", &format!("%e{lane}"));
        let name = if lane + 1 == n { "%r".to_owned() } else { format!("%v{lane}") };
        body += &format!("%e{lane} = extractelement {ty} %v, i64 {}\n", (lane + offset) % n);
        body += &format!("{name} = insertelement {ty} {built}, {element} {value}, i64 {lane}\n");
        built = name;
    }
    Kernel {
        parameters: format!("{element} %a, {element} %b, {element} %c, {ty} %v"),
        result: ty,
        bits: n * width,
        body,
    }
}

pub fn fcmp(dice: &mut Dice) -> Kernel {
    let (n, element, width) = dice.pick(&VECTORS[7..]);
    let (ty, flags, result) = (format!("<{n} x {element}>"), format!("<{n} x i1>"), format!("<{n} x i{width}>"));
    let predicates: Vec<&str> = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno".split(' ').collect();
    let operands = dice.pick(&["%a, %b", "%a, %b", "%a, zeroinitializer", "zeroinitializer, %a", "%a, %a"]);
    let [first, second] = [(); 2].map(|()| format!("fcmp {} {ty} {operands}", dice.pick(&predicates)));
    let condition = match dice.pick(&["", "not", "and", "or", "xor"]) {
        "" => format!("%k = {first}"),
        "not" => format!("%x = {first}\n%k = xor {flags} %x, <{}>", vec!["i1 true"; n].join(", ")),
        logic => format!("%x = {first}\n%y = {second}\n%k = {logic} {flags} %x, %y"),
    };
    let body = match dice.pick(&["", "", "%d", "zeroinitializer"]) {
        "" => format!("{condition}\n%r = sext {flags} %k to {result}"),
        other => format!("{condition}\n%r = select {flags} %k, {result} %c, {result} {other}"),
    };
    Kernel { parameters: format!("{ty} %a, {ty} %b, {result} %c, {result} %d"), result, bits: n * width, body }
}
