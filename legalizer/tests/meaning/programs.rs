//! Writes blocks that load their operands, compute, and store their results.

use gmir_ir::opcode::Kind;
use gmir_ir::{Llt, Op, Traits, predicate, signed};
use std::fmt::Write;

/// Operands lie below this address, and results from it on.
pub const RESULTS: usize = 1024;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % limit
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }
}

pub struct Program {
    pub text: String,
    /// The address space of global memory.
    space: u32,
    count: usize,
    values: Vec<(String, Llt)>,
}

impl Program {
    pub fn new(triple: &str) -> Program {
        Program { text: String::new(), space: u32::from(triple == "amdgcn"), count: 0, values: Vec::new() }
    }

    pub fn add(&mut self, types: &[Llt], instruction: &str) -> Vec<String> {
        let names: Vec<String> = (self.count..self.count + types.len()).map(|number| format!("%{number}")).collect();
        let defs: Vec<String> = names.iter().zip(types).map(|(name, ty)| format!("{name}:_({ty})")).collect();
        let _ = writeln!(self.text, "    {}{}{instruction}", defs.join(", "), if defs.is_empty() { "" } else { " = " });
        self.count += types.len();
        names
    }

    pub fn one(&mut self, ty: Llt, instruction: &str) -> String {
        self.add(&[ty], instruction).remove(0)
    }

    fn address(&mut self, address: usize) -> String {
        self.one(Llt::pointer(self.space, 64), &format!("G_CONSTANT i64 {address}"))
    }

    pub fn load(&mut self, ty: Llt, address: usize) -> String {
        let address = self.address(address);
        self.one(ty, &format!("G_LOAD {address} :: (load ({ty}), align 16, addrspace {})", self.space))
    }

    /// Stores whole bytes, so that each lane's poison stays its own.
    pub fn store(&mut self, value: &str, ty: Llt, address: usize) {
        let (bytes, address) = (ty.with_bits(ty.bits().next_multiple_of(8)), self.address(address));
        let value = if bytes == ty { value.to_owned() } else { self.one(bytes, &format!("G_ZEXT {value}")) };
        self.add(&[], &format!("G_STORE {value}, {address} :: (store ({bytes}), align 16, addrspace {})", self.space));
    }

    fn operand(&mut self, ty: Llt, random: &mut Random) -> String {
        let earlier = self.values.iter().rev().find(|value| value.1 == ty);
        match (random.below(8), earlier) {
            (0..5, Some((name, _))) => name.clone(),
            (5 | 6, _) => {
                let value = random.pick(&[0, 1, 3, ty.bits() as u128 / 2, ty.bits() as u128 - 1, u128::MAX]);
                let lane = self.one(ty.element(), &format!("G_CONSTANT i{} {}", ty.bits(), signed(value, ty.bits())));
                let lanes = vec![&*lane; ty.lanes() as usize].join(", ");
                if ty.is_vector() { self.one(ty, &format!("G_BUILD_VECTOR {lanes}")) } else { lane }
            }
            _ => self.load(ty, 128 * random.below(7) as usize),
        }
    }

    /// Mostly a type that is at hand, or one with as many lanes or as many bits as `like`.
    fn ty(&self, like: Llt, random: &mut Random) -> Llt {
        let bits = random.pick(&[1, 1, 3, 8, 8, 8, 13, 16, 16, 16, 24, 32, 32, 32, 48, 64, 64, 72, 128]);
        let ty = match random.below(8) {
            0..3 if !self.values.is_empty() => self.values[self.values.len() - 1].1,
            0..5 if !like.is_none() => like.with_bits(bits),
            5 if !like.is_none() => like.element(),
            6 if !like.is_none() && like.size().is_multiple_of(bits) => like.recut(bits),
            _ => Llt::vector(random.pick(&[1, 1, 1, 1, 2, 2, 3, 4, 4, 5, 8, 8, 16]), bits),
        };
        if ty.size() <= 512 && ty.lanes() <= 64 { ty } else { ty.element() }
    }

    /// Adds `op` at random types, if they happen to fit it.
    fn try_op(&mut self, op: Op, random: &mut Random) -> Option<()> {
        let (signature, a) = (op.signature(), self.ty(Llt::NONE, random));
        let mut types = [a, self.ty(a, random), Llt::S64];
        if random.below(2) == 0 {
            types.swap(0, 1);
        }
        let [a, b, _] = types;
        let count = |repeats: bool, times: u32, slots: usize| if repeats { times as usize } else { slots };
        let parts = if matches!(op, Op::BuildVector | Op::BuildVectorTrunc) { a.lanes() } else { a.size() / b.size() };
        let resolve = |slot: Option<&gmir_ir::opcode::Slot>| slot?.ty()?.resolve(&types);
        let defs = (0..count(signature.repeats_def, b.size() / a.size(), signature.defs.len()))
            .map(|i| resolve(signature.def(i)));
        let defs: Vec<Llt> = defs.collect::<Option<_>>()?;
        let operands = 0..count(signature.repeats_operand, parts, signature.operands.len());
        let operands: Vec<Llt> = operands.map(|i| resolve(signature.operand(i)).unwrap_or(Llt::NONE)).collect();
        let is_float = |ty: Llt| matches!(ty.bits(), 16 | 32 | 64);
        let fits = match op {
            Op::Merge => a.is_scalar() && b.is_scalar() && operands.len() > 1,
            Op::Concat => b.is_vector() && operands.len() > 1,
            Op::Unmerge => defs.len() > 1 && (a.element() == b.element() || a.is_scalar() && b.is_scalar()),
            Op::Extract => a.size() < b.size(),
            Op::Insert => b.size() < a.size(),
            Op::ExtractSubvector => a.is_vector() && a.element() == b.element() && a.lanes() < b.lanes(),
            Op::InsertSubvector => b.is_vector() && a.element() == b.element() && b.lanes() < a.lanes(),
            Op::InsertElt | Op::SplatVector => b == a.element(),
            Op::Shuffle => a.is_vector() && b.is_vector(),
            Op::Bitcast => a != b,
            Op::BSwap => a.bits().is_multiple_of(16),
            Op::SextInReg => a.bits() > 1,
            Op::SCmp | Op::UCmp | Op::FpToSi | Op::FpToSiSat => a.bits() > 1,
            Op::ICmp | Op::FCmp | Op::IsFpClass => a.bits() == 1,
            _ if op == Op::Select || (Op::UAddO..=Op::SSubE).contains(&op) => {
                b == a.with_bits(1) || op == Op::Select && b == Llt::S1
            }
            _ if op == Op::ExtractElt || op >= Op::ReduceAdd => a == b.element() && b.is_vector(),
            // A count or an amount must be able to hold the width.
            _ if (Op::Ctpop..=Op::Ctls).contains(&op) => a == b || a.bits() >= 8,
            _ if (Op::Shl..=Op::FShr).contains(&op) || matches!(op, Op::Sbfx | Op::Ubfx) => a == b || b.bits() >= 8,
            _ => true,
        };
        let floats = operands.iter().filter(|ty| op.is(Traits::FLOAT_IN) && !ty.is_none());
        let are_floats = floats.chain(defs.first().filter(|_| op.is(Traits::FLOAT_OUT))).all(|ty| is_float(*ty));
        (fits && are_floats && !defs.is_empty() && op.check_types(&defs, &operands).is_ok()).then_some(())?;
        let mut words = Vec::new();
        for (index, ty) in operands.into_iter().enumerate() {
            words.push(match (&signature.operand(index)?.kind, op) {
                (Kind::Value(_), Op::ExtractElt | Op::InsertElt) if index + 1 == signature.operands.len() => {
                    let (any, limit) = (self.operand(ty, random), self.one(ty, "G_CONSTANT i64 3"));
                    if random.below(2) == 0 { self.one(ty, &format!("G_AND {any}, {limit}")) } else { any }
                }
                (Kind::Value(_), _) => self.operand(ty, random),
                (Kind::IntPredicate, _) => {
                    format!("intpred({})", predicate::INTEGER[random.pick(&[1, 2, 3, 4, 5, 6, 10, 11, 12, 13])])
                }
                (Kind::FloatPredicate, _) => format!("floatpred({})", random.pick(&predicate::FLOAT[1..15])),
                (Kind::Mask, _) => {
                    let lanes: Vec<String> = (0..a.lanes()).map(|_| random.below(2 * b.lanes()).to_string()).collect();
                    format!("shufflemask({})", lanes.join(", "))
                }
                (_, Op::SextInReg) => (1 + random.below(a.bits() - 1)).to_string(),
                (_, Op::Extract | Op::Insert) => {
                    let unit = random.pick(&[1, 8, a.bits().min(b.bits())]);
                    (random.below(a.size().abs_diff(b.size()) / unit + 1) * unit).to_string()
                }
                (_, Op::IsFpClass) => random.below(1024).to_string(),
                _ => random.below(a.lanes().abs_diff(b.lanes()) + 1).to_string(),
            });
        }
        let names = self.add(&defs, &format!("{op} {}", words.join(", ")));
        self.values.extend(names.into_iter().zip(defs));
        Some(())
    }

    /// A few instructions, each mostly working on the result of the one before.
    pub fn random(triple: &str, opcodes: &[Op], random: &mut Random) -> Program {
        let mut program = Program::new(triple);
        for _ in 0..1 + random.below(4) {
            let op = random.pick(opcodes);
            (0..400).find_map(|_| program.try_op(op, random));
        }
        for (index, (name, ty)) in std::mem::take(&mut program.values).into_iter().rev().take(3).enumerate() {
            program.store(&name, ty, RESULTS + 512 * index);
        }
        program
    }
}
