//! The operands of an opcode, and the constraints on their types.
//!
//! A signature reads `defs = operands`. `a`, `b` and `c` are LLVM's type indexes 0, 1 and 2; `a.wide` and the like
//! derive from them; `s32` is itself; `s32/gpr32` also names a register class. `#` is an immediate, `ipred`, `fpred`,
//! `mask`, `literal` and `block` are what they say, and `_` is any one operand. `..` repeats the slot before it, and
//! `*` stands for any further operands.

use super::{Op, Traits};
use crate::Llt;
use smallvec::SmallVec;

/// The types bound to `a`, `b` and `c`.
pub type Types = [Llt; 3];

const NO_INDEX: u8 = 3;

/// A way to derive one type from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeStep {
    /// Lanes of twice the width.
    Wide,
    Narrow,
    /// One lane.
    Elem,
    /// Half as many lanes.
    Half,
    Double,
    /// The same shape with integers for pointers.
    Int,
    /// The same shape with lanes of this width: `.s1`.
    Bits(u16),
    /// The same size cut into lanes of this width: `.as8`.
    Recut(u16),
}

impl TypeStep {
    fn parse(word: &str) -> Option<TypeStep> {
        let width = |digits: &str| digits.parse::<u16>().ok().filter(|bits| *bits > 0);
        Some(match word {
            "wide" => TypeStep::Wide,
            "narrow" => TypeStep::Narrow,
            "elem" => TypeStep::Elem,
            "half" => TypeStep::Half,
            "double" => TypeStep::Double,
            "int" => TypeStep::Int,
            _ if word.starts_with("as") => TypeStep::Recut(width(&word[2..])?),
            _ => TypeStep::Bits(width(word.strip_prefix('s')?)?),
        })
    }

    /// [`Llt::NONE`] if there is no such type.
    #[inline(never)]
    pub fn derive(self, ty: Llt) -> Llt {
        self.apply(ty).filter(|_| !ty.is_none()).unwrap_or(Llt::NONE)
    }

    #[inline]
    pub(crate) fn apply(self, ty: Llt) -> Option<Llt> {
        let (bits, lanes) = (ty.bits(), ty.lanes());
        match self {
            TypeStep::Wide => (2 * bits <= Llt::MAX_BITS).then(|| ty.with_bits(2 * bits)),
            TypeStep::Narrow => (bits % 2 == 0).then(|| ty.with_bits(bits / 2)),
            TypeStep::Elem => Some(ty.element()),
            TypeStep::Half => (lanes % 2 == 0).then(|| ty.with_lanes(lanes / 2)),
            TypeStep::Double => (2 * lanes <= Llt::MAX_LANES).then(|| ty.with_lanes(2 * lanes)),
            TypeStep::Int => Some(ty.with_bits(bits)),
            TypeStep::Bits(bits) => Some(ty.with_bits(bits.into())),
            TypeStep::Recut(bits) => {
                let bits = u32::from(bits);
                (ty.size().is_multiple_of(bits) && ty.size() / bits <= Llt::MAX_LANES).then(|| ty.recut(bits))
            }
        }
    }
}

/// A fixed type, or a type variable followed by steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeExpr {
    Fixed(Llt),
    Derived(u8, SmallVec<TypeStep, 2>),
}

impl TypeExpr {
    /// Parses `s32`, `v4s32`, `nxv4s32`, `p0` or `T.wide`. `variable` numbers the names.
    pub(crate) fn parse(word: &str, variable: impl FnOnce(&str) -> Option<u8>) -> Option<TypeExpr> {
        if word.len() == 1 {
            return Some(TypeExpr::Derived(variable(word)?, SmallVec::new()));
        } else if let Some(ty) = fixed_type(word) {
            return Some(TypeExpr::Fixed(ty));
        }
        let mut parts = word.split('.');
        let index = variable(parts.next()?)?;
        Some(TypeExpr::Derived(index, parts.map(TypeStep::parse).collect::<Option<_>>()?))
    }

    /// The type that this stands for, if its variable is bound and each step exists.
    #[inline]
    pub fn resolve(&self, variables: &[Llt]) -> Option<Llt> {
        match self {
            TypeExpr::Fixed(ty) => Some(*ty),
            TypeExpr::Derived(index, steps) => {
                let base = Some(variables[*index as usize]).filter(|ty| !ty.is_none())?;
                steps.iter().try_fold(base, |ty, step| step.apply(ty))
            }
        }
    }

    /// The variable, if no step follows it.
    #[inline]
    pub fn variable(&self) -> Option<usize> {
        match self {
            TypeExpr::Derived(index, steps) if steps.is_empty() => Some(*index as usize),
            _ => None,
        }
    }
}

fn fixed_type(word: &str) -> Option<Llt> {
    let number = |digits: &str, most: u32| digits.parse::<u32>().ok().filter(|n| (1..=most).contains(n));
    if let Some(bits) = word.strip_prefix('s') {
        return Some(Llt::scalar(number(bits, Llt::MAX_BITS)?));
    }
    if word == "p0" {
        return Some(Llt::pointer(0, 64));
    }
    let (prefix, rest) = word.split_once('v')?;
    let (lanes, element) = rest.split_at(rest.find(['s', 'p'])?);
    let (lanes, element) = (number(lanes, Llt::MAX_LANES)?, fixed_type(element)?);
    match prefix {
        "" => Some(element.with_lanes(lanes)),
        "nx" => Some(Llt::scalable(lanes, element)),
        _ => None,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Value(TypeExpr),
    Immediate,
    IntPredicate,
    FloatPredicate,
    Mask,
    Literal,
    Block,
    Any,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub kind: Kind,
    /// The register class that a selected instruction needs here.
    pub class: Option<&'static str>,
    /// The type index that it is, or else [`NO_INDEX`].
    index: u8,
    /// An earlier slot has that index too.
    pub(crate) repeats_type: bool,
}

impl Slot {
    #[inline]
    pub fn ty(&self) -> Option<&TypeExpr> {
        match &self.kind {
            Kind::Value(ty) => Some(ty),
            _ => None,
        }
    }

    #[inline]
    fn takes(&self, found: Llt, types: &Types) -> bool {
        match types.get(usize::from(self.index)) {
            Some(bound) => *bound == found && !found.is_none(),
            None => self.ty().is_none_or(|ty| ty.resolve(types) == Some(found)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub defs: SmallVec<Slot, 1>,
    pub operands: SmallVec<Slot, 2>,
    /// How many operands are not values.
    pub immediates: u8,
    pub repeats_def: bool,
    pub repeats_operand: bool,
    /// Further operands may follow, unchecked. With no slots at all, the defs are unchecked too.
    pub open: bool,
}

impl Signature {
    pub(super) fn parse(text: &'static str) -> Signature {
        let mut signature = Signature::default();
        let mut in_defs = text.contains('=');
        for word in text.split_ascii_whitespace() {
            let (word, class) = word.split_once('/').map_or((word, None), |(ty, class)| (ty, Some(class)));
            let kind = match word {
                "=" | ".." | "*" => {
                    signature.repeats_def |= word == ".." && in_defs;
                    signature.repeats_operand |= word == ".." && !in_defs;
                    signature.open |= word == "*";
                    in_defs &= word != "=";
                    continue;
                }
                "#" => Kind::Immediate,
                "ipred" => Kind::IntPredicate,
                "fpred" => Kind::FloatPredicate,
                "mask" => Kind::Mask,
                "literal" => Kind::Literal,
                "block" => Kind::Block,
                "_" => Kind::Any,
                _ => Kind::Value(
                    TypeExpr::parse(word, |name| "abc".find(name).map(|index| index as u8))
                        .unwrap_or_else(|| panic!("the opcode table has a bad signature: {text}")),
                ),
            };
            let mut slot = Slot { kind, class, index: NO_INDEX, repeats_type: false };
            slot.index = slot.ty().and_then(TypeExpr::variable).map_or(NO_INDEX, |index| index as u8);
            let mut earlier = signature.defs.iter().chain(&signature.operands);
            slot.repeats_type = slot.index != NO_INDEX && earlier.any(|other| other.index == slot.index);
            signature.immediates += u8::from(slot.ty().is_none());
            if in_defs { signature.defs.push(slot) } else { signature.operands.push(slot) }
        }
        signature
    }

    #[inline]
    pub fn def(&self, index: usize) -> Option<&Slot> {
        self.defs.get(index).or(self.defs.last().filter(|_| self.repeats_def))
    }

    #[inline]
    pub fn operand(&self, index: usize) -> Option<&Slot> {
        self.operands.get(index).or(self.operands.last().filter(|_| self.repeats_operand))
    }

    /// Binds `a`, `b` and `c` to the first types that stand for them. Operands that are not values, and types not yet
    /// known, are [`Llt::NONE`].
    #[inline]
    pub fn bind(&self, defs: &[Llt], operands: &[Llt]) -> Types {
        let mut types = [Llt::NONE; 4];
        let mut bind = |(slot, ty): (&Slot, &Llt)| {
            let bound = &mut types[usize::from(slot.index & NO_INDEX)];
            *bound = if bound.is_none() { *ty } else { *bound };
        };
        self.defs.iter().zip(defs).for_each(&mut bind);
        self.operands.iter().zip(operands).for_each(&mut bind);
        [types[0], types[1], types[2]]
    }
}

impl Op {
    /// Whether it takes any type at all, as long as its result and its value operands have that one.
    pub(crate) fn takes_one_type(self) -> bool {
        let signature = self.signature();
        !self.is(Traits::VECTOR | Traits::WIDENS | Traits::NARROWS | Traits::REPACKS)
            && signature.defs.iter().chain(&signature.operands).all(|slot| slot.index == 0 || slot.ty().is_none())
    }

    /// Whether an instruction with one result meets the constraints that its signature cannot spell.
    #[inline(always)]
    pub fn has_shape(self, result: Llt, operands: &[Llt]) -> bool {
        self.shape_fault(&[result], operands).is_none()
    }

    /// Checks the types of an instruction, laid out as for [`Signature::bind`], and says what is wrong with them.
    pub fn check_types(self, defs: &[Llt], operands: &[Llt]) -> Result<Types, String> {
        let signature = self.signature();
        let types = signature.bind(defs, operands);
        let results = defs.iter().enumerate().map(|(i, ty)| ("result", i, signature.def(i), *ty));
        let inputs = operands.iter().enumerate().map(|(i, ty)| ("operand", i, signature.operand(i), *ty));
        for (role, index, slot, found) in results.chain(inputs) {
            if let Some(slot) = slot.filter(|slot| !slot.takes(found, &types)) {
                let wanted = slot.ty().and_then(|ty| ty.resolve(&types));
                let wanted = wanted.map_or("another type".into(), |ty| ty.to_string());
                return Err(format!(
                    "{role} {} of {self} is {found}, where the other types call for {wanted}",
                    index + 1
                ));
            }
        }
        match self.shape_fault(defs, operands) {
            None => Ok(types),
            Some(fault) => {
                let list = |types: &[Llt]| {
                    types.iter().filter(|ty| !ty.is_none()).map(Llt::to_string).collect::<Vec<_>>().join(", ")
                };
                Err(format!("{self} cannot make {} from {}: {fault}", list(defs), list(operands)))
            }
        }
    }

    /// The constraints that a signature cannot spell.
    #[inline(always)]
    fn shape_fault(self, defs: &[Llt], operands: &[Llt]) -> Option<&'static str> {
        let (result, values) = (*defs.first()?, operands.iter().copied().filter(|ty| !ty.is_none()));
        let first = values.clone().next()?;
        let total = |types: &[Llt]| types.iter().map(|ty| u64::from(ty.size())).sum::<u64>();
        let same_shape = |ty: Llt| ty.with_bits(1) == result.with_bits(1);
        if self.is(Traits::VECTOR) && !result.is_vector() {
            Some("the result must be a vector")
        } else if self.is(Traits::WIDENS) && result.bits() <= first.bits() {
            Some("the result must be wider")
        } else if self.is(Traits::NARROWS) && result.bits() >= first.bits() {
            Some("the result must be narrower")
        } else if self.is(Traits::REPACKS) && total(defs) != total(operands) {
            Some("the sizes differ")
        } else if self.is(Traits::LANEWISE)
            && !values
                .chain(defs[1..].iter().copied())
                .all(|ty| same_shape(ty) || (matches!(self, Op::Select | Op::FPowi) && !ty.is_vector()))
        {
            Some("the numbers of lanes differ")
        } else {
            match self {
                Op::BuildVector | Op::BuildVectorTrunc if operands.len() != result.lanes() as usize => {
                    Some("it takes one operand for each lane")
                }
                Op::BuildVectorTrunc if first.is_vector() || first.bits() < result.bits() => {
                    Some("the operands must be scalars wider than a lane")
                }
                Op::Shuffle | Op::Concat if first.element() != result.element() => Some("the elements differ"),
                Op::ExtractElt if !first.is_vector() => Some("the first operand must be a vector"),
                Op::ExtractElt | Op::InsertElt if operands[1..].iter().any(|ty| ty.is_vector()) => {
                    Some("an element or an index cannot be a vector")
                }
                _ => None,
            }
        }
    }
}
