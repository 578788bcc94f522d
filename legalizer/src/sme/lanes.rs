//! Shuffles, inserts, extracts, pieces and casts of fixed-length vectors, as one map from bytes to their sources.

use super::constant::Bytes;
use super::emit::Arg;
use super::permute::{self, Cell, Input, Plan, Recipe};
use super::select::Selector;
use gmir_ir::{Inst, Op, Operand, VReg};

/// Where one byte comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Byte {
    Any,
    Constant(u8),
    /// A byte of a vector, or of a scalar in a float register.
    Vector(VReg, u8),
    /// A byte of a scalar in a general register.
    General(VReg, u8),
}

pub(super) type Map = [Byte; 16];

impl Byte {
    fn source(self) -> Option<VReg> {
        match self {
            Byte::Vector(source, _) | Byte::General(source, _) => Some(source),
            _ => None,
        }
    }
}

fn constant_bytes(map: &Map) -> Option<Bytes> {
    let value = |byte| if let Byte::Constant(value) = byte { Some(value) } else { None };
    map.iter().all(|byte| byte.source().is_none()).then(|| map.map(value))
}

/// Whether the bytes come from more than one place. All constants count as one.
fn is_mixed(map: &Map) -> bool {
    let mut sources = map.iter().filter(|byte| **byte != Byte::Any).map(|byte| byte.source());
    sources.next().is_some_and(|first| sources.any(|other| other != first))
}

impl Selector<'_> {
    /// The map of a value that has one. That of a constant holds in every region.
    pub fn map(&self, reg: VReg) -> Option<Map> {
        let is_here = self.values.get(reg).region == self.region;
        self.maps.get(&reg).filter(|map| is_here || constant_bytes(map).is_some()).copied()
    }

    pub fn constant_bytes(&self, reg: VReg) -> Option<Bytes> {
        constant_bytes(self.maps.get(&self.values.root(reg))?)
    }

    /// Where the bytes of an operand come from.
    fn bytes_of(&self, reg: VReg) -> Vec<Byte> {
        let size = self.values.ty(reg).size() as usize / 8;
        let mut reg = self.values.root(reg);
        for _ in 0..4 {
            let Some(def) = self.values.def(reg).filter(|def| matches!(def.op(), Op::Trunc | Op::AnyExt | Op::Bitcast))
            else {
                break;
            };
            let from = self.values.ty(def.reg(0));
            if (from.is_vector() && def.op() != Op::Bitcast) || !(8 * size..=128).contains(&(from.size() as usize)) {
                break;
            } else if from.is_vector() || from.size() <= 64 {
                reg = self.values.root(def.reg(0));
            }
        }
        let ty = self.values.ty(reg);
        // A vector that is gathered anyway, from several sources, is itself the better source.
        let is_source = |map: &Map| ty.is_vector() && self.values.get(reg).uses > 1 && is_mixed(map);
        let literal = self.values.def(reg).and_then(|def| def.literal());
        let is_in_vector = self.values.is_float(reg) || self.vectors.contains_key(&reg);
        let is_general = !ty.is_vector() && ty.size() <= 64 && !is_in_vector;
        let map = self.map(reg).filter(|map| !is_source(map));
        let byte = |at: usize| match (&map, literal) {
            (Some(map), _) => map[at],
            (_, Some(bits)) => Byte::Constant(bits.to_le_bytes()[at]),
            _ if self.values.is_undefined(reg) => Byte::Any,
            _ if is_general => Byte::General(reg, at as u8),
            _ => Byte::Vector(reg, at as u8),
        };
        (0..size).map(byte).collect()
    }

    /// Records the maps of an instruction that only moves bytes.
    pub fn rearrange(&mut self, inst: &Inst) -> Option<()> {
        let values = self.values;
        let mut types = inst.defs().chain(inst.uses()).map(|reg| values.ty(reg));
        types.all(|ty| ty.bits() % 8 == 0 && ty.size() <= 128).then_some(())?;
        let ty = values.ty(inst.defs().next()?);
        let lane = ty.bits() as usize / 8;
        let all = || inst.uses().flat_map(|reg| self.bytes_of(reg)).collect::<Vec<Byte>>();
        let resized =
            |bytes: &[Byte], fill: Byte| bytes.iter().copied().chain([fill; 16]).take(lane).collect::<Vec<_>>();
        let source_lane = || values.ty(inst.reg(0)).bits() as usize / 8;
        let index = |operand: usize| usize::try_from(values.constant(inst.reg(operand))?).ok();
        let bytes: Vec<Byte> = match inst.op() {
            Op::BuildVector | Op::Concat | Op::Merge | Op::Unmerge | Op::PtrToInt | Op::IntToPtr => all(),
            // Each user of a map may fill its free bytes differently.
            Op::Freeze if self.constant_bytes(inst.reg(0)).is_some() => {
                all().into_iter().map(|byte| if byte == Byte::Any { Byte::Constant(0) } else { byte }).collect()
            }
            Op::BuildVectorTrunc | Op::Trunc | Op::AnyExt | Op::ZExt => {
                let fill = if inst.op() == Op::ZExt { Byte::Constant(0) } else { Byte::Any };
                all().chunks(source_lane()).flat_map(|bytes| resized(bytes, fill)).collect()
            }
            Op::Shuffle => {
                let (Operand::Mask(mask), both) = (inst.operands()[2], all()) else { return None };
                let pick = |from: &i32| usize::try_from(*from).ok().and_then(|from| both.chunks(lane).nth(from));
                values
                    .function
                    .mask(mask)
                    .iter()
                    .flat_map(|from| resized(pick(from).unwrap_or(&[]), Byte::Any))
                    .collect()
            }
            Op::ExtractElt => {
                resized(self.bytes_of(inst.reg(0)).chunks(source_lane()).nth(index(1)?).unwrap_or(&[]), Byte::Any)
            }
            Op::InsertElt => {
                let mut bytes = self.bytes_of(inst.reg(0));
                if let Some(old) = bytes.chunks_mut(lane).nth(index(2)?) {
                    old.copy_from_slice(&resized(&self.bytes_of(inst.reg(1)), Byte::Any));
                }
                bytes
            }
            Op::Extract if inst.imm(1) % 8 == 0 => all().get(usize::try_from(inst.imm(1) / 8).ok()?..)?.to_vec(),
            _ => return None,
        };
        for (def, bytes) in inst.defs().zip(bytes.chunks(ty.size() as usize / 8)) {
            self.maps.insert(def, std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(Byte::Any)));
        }
        Some(())
    }

    /// A Z register with the bytes of `map`.
    pub fn gather(&mut self, map: &Map) -> Option<VReg> {
        // The planner numbers the sources, so that one plan serves all maps of the same shape.
        let mut sources: Vec<(VReg, bool)> = Vec::new();
        let cells = map.map(|byte| match byte {
            Byte::Any => Cell::ANY,
            Byte::Constant(value) => Cell::constant(value),
            Byte::Vector(reg, at) | Byte::General(reg, at) => {
                let source = (reg, matches!(byte, Byte::General(..)));
                let index = sources.iter().position(|known| *known == source).unwrap_or(sources.len());
                sources.extend((index == sources.len()).then_some(source));
                Cell::of(index as u8 + 1, at, source.1)
            }
        });
        self.follow(&permute::plan(&cells), &|number| sources[usize::from(number) - 1].0)
    }

    fn follow(&mut self, plan: &Plan, sources: &dyn Fn(u8) -> VReg) -> Option<VReg> {
        Some(match &*plan.recipe {
            Recipe::Undefined => self.emit.undefined(),
            Recipe::Constant(bytes) => self.emit.bytes(bytes),
            Recipe::Vector(source) => self.vector(sources(*source))?,
            Recipe::Dup(source, bits) => self.emit.dup(sources(*source), *bits),
            Recipe::Mask(source, mask) => {
                let source = self.follow(source, sources)?;
                self.emit.value("AND_ZI", &[source.into(), Arg::Imm(*mask)])
            }
            Recipe::Apply(name, operands) => {
                let args: Vec<Arg> =
                    operands.iter().map(|plan| self.follow(plan, sources).map(Arg::Reg)).collect::<Option<_>>()?;
                self.emit.value(name, &args)
            }
            Recipe::Step(step, x, y) => {
                // An operand that does not matter would still be waited for.
                let either =
                    |plans: [&Plan; 2]| plans[usize::from(matches!(*plans[0].recipe, Recipe::Undefined))].clone();
                let (x, y) = (self.follow(&either([x, y]), sources)?, self.follow(&either([y, x]), sources)?);
                let arg = |input: &Input| match *input {
                    Input::X => x.into(),
                    Input::Y => y.into(),
                    Input::Imm(value) => Arg::Imm(value),
                    Input::PTrue(bits, pattern) => self.emit.ptrue(bits, pattern).into(),
                };
                let args: Vec<Arg> = step.inputs.iter().map(arg).collect();
                self.emit.value(&step.name, &args)
            }
        })
    }
}
