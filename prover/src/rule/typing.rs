//! The types at which the left side of a rule can match.

use gmir_ir::opcode::TypeExpr;
use gmir_ir::rules::{Expr, MAX_TYPE_VARIABLES, MAX_VARIABLES, Pattern, Rule, Shape, TypeRef};
use gmir_ir::{Layout, Llt, Op, Traits};

const MAX_STEPS: usize = 2_000_000;
const POINTERS: [Llt; 3] = [Llt::pointer(0, 64), Llt::pointer(3, 32), Llt::pointer(0, 64).with_lanes(2)];
/// Lanes and their width.
const VECTORS: [(u32, u32); 16] = [
    (2, 8),
    (4, 8),
    (8, 8),
    (16, 8),
    (2, 16),
    (4, 16),
    (8, 16),
    (16, 16),
    (2, 32),
    (3, 32),
    (4, 32),
    (8, 32),
    (2, 64),
    (4, 64),
    (2, 1),
    (4, 1),
];

#[derive(Clone, Debug, Default)]
pub struct Typing {
    pub layout: Layout,
    /// For each pattern of the left side, parents first. An immediate is `s32`.
    pub patterns: Vec<Llt>,
    pub variables: [Llt; MAX_VARIABLES],
    /// For a predicate or a class mask, how many bits it has; otherwise zero.
    pub field_widths: [u8; MAX_VARIABLES],
    pub type_variables: [Llt; MAX_TYPE_VARIABLES],
}

impl Typing {
    /// The widest lane of the root and of the `?` variables.
    pub fn width(&self, rule: &Rule) -> u32 {
        let values = rule.variables.iter().zip(self.variables).filter(|(variable, _)| !variable.is_constant);
        values.map(|(_, ty)| ty.bits()).fold(self.patterns[0].bits(), u32::max)
    }
}

/// Whether some node on either side passes `test`.
pub fn has_node(rule: &Rule, test: impl Fn(&gmir_ir::rules::Node) -> bool) -> bool {
    let mut found = false;
    for side in [&rule.lhs, &rule.rhs] {
        side.walk(&mut |pattern| found |= pattern.node().is_some_and(&test));
    }
    found
}

pub fn is_lanewise(rule: &Rule) -> bool {
    !has_node(rule, |node| !node.op.is(Traits::LANEWISE) && node.op != Op::Undef)
}

/// Whether operand `index` of `op` is a shift amount, a bit position or a lane index.
pub fn is_amount(op: Op, index: usize) -> bool {
    let has_own_type = op.signature().operand(index).and_then(|slot| slot.ty()?.variable()).is_some_and(|ty| ty > 0);
    match op {
        Op::VAShr19 | Op::VLShr19 => index == 1,
        Op::InsertElt => index == 2,
        Op::ExtractElt | Op::Ext | Op::Sbfx | Op::Ubfx => index > 0 && has_own_type,
        _ => {
            ((Op::Shl..=Op::FShr).contains(&op) || (Op::DupLane8..=Op::DupLane64).contains(&op))
                && index > 0
                && has_own_type
        }
    }
}

/// Whether each float that the instruction takes or makes has an IEEE format.
pub fn has_float_formats(op: Op, result: Llt, operands: &[Llt]) -> bool {
    let is_float = |ty: Llt| gmir_ir::semantics::is_float_width(ty.bits()) && !ty.has_pointers();
    let count = if matches!(op, Op::FPowi | Op::FLdexp | Op::IsFpClass) { 1 } else { operands.len() };
    (!op.is(Traits::FLOAT_OUT) || is_float(result))
        && (!(op.is(Traits::FLOAT_IN) || op == Op::Class) || operands[..count].iter().all(|ty| is_float(*ty)))
}

/// The types that a rule spells out, and the questions that it asks about types.
pub fn type_uses(rule: &Rule) -> (Vec<Llt>, Vec<&Expr>) {
    let (mut types, mut pending, mut questions) = (Vec::new(), Vec::from_iter(&rule.guards), Vec::new());
    for side in [&rule.lhs, &rule.rhs] {
        side.walk(&mut |pattern| {
            types.extend(&pattern.ty);
            pending.extend(if let Shape::Integer(expr) = &pattern.shape { Some(expr) } else { None });
        });
    }
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Measure(..) => questions.push(expr),
            Expr::Is(among) => {
                questions.push(expr);
                types.extend(among.iter().filter_map(|ty| if let TypeRef::Named(ty) = ty { Some(ty) } else { None }));
            }
            Expr::Apply(_, operands) => pending.extend(operands),
            _ => {}
        }
    }
    let fixed = types.into_iter().filter_map(|ty| if let TypeExpr::Fixed(ty) = ty { Some(*ty) } else { None });
    (fixed.collect(), questions)
}

struct Search {
    universe: Vec<Llt>,
    named: Vec<Llt>,
    /// Whether amounts have the type of what they shift, or the target's usual one.
    has_matching_amounts: bool,
}

/// Every typing from a fixed set of types, the narrowest first; `None` if there are too many to list.
pub fn typings(rule: &Rule, layouts: &[Layout]) -> Option<Vec<Typing>> {
    let (named, vectors) = (type_uses(rule).0, VECTORS.map(|(lanes, bits)| Llt::vector(lanes, bits)));
    let scalars = [1, 8, 16, 24, 32, 64, 128].map(Llt::scalar);
    let mut universe: Vec<Llt> = scalars.into_iter().chain(vectors).chain(POINTERS).chain(named.clone()).collect();
    universe.sort();
    universe.dedup();
    let mut search = Search { universe, named, has_matching_amounts: false };
    let (mut found, mut steps) = (Vec::new(), 0);
    for (layout, has_matching_amounts) in layouts.iter().flat_map(|layout| [(*layout, false), (*layout, true)]) {
        search.has_matching_amounts = has_matching_amounts;
        let start = |ty: &Llt| (Typing { layout, ..Typing::default() }, vec![(&rule.lhs, *ty)]);
        let mut stack: Vec<_> = search.universe.iter().map(start).collect();
        while let Some((mut typing, mut pending)) = stack.pop() {
            steps += 1;
            (steps < MAX_STEPS).then_some(())?;
            let Some((pattern, ty)) = pending.pop() else {
                found.push(typing);
                continue;
            };
            for types in search.step(&mut typing, pattern, ty) {
                let operands = pattern.node().into_iter().flat_map(|node| &node.operands).zip(types);
                let mut pending = pending.clone();
                pending.extend(operands.collect::<Vec<_>>().into_iter().rev());
                stack.push((typing.clone(), pending));
            }
        }
    }
    found.sort_by_cached_key(|typing| (typing.width(rule), typing.patterns.clone(), typing.layout as u8));
    found.dedup_by(|a, b| (a.layout, &a.patterns) == (b.layout, &b.patterns));
    Some(found)
}

fn unify(slot: &mut Llt, ty: Llt) -> bool {
    *slot = if slot.is_none() { ty } else { *slot };
    *slot == ty
}

impl Search {
    /// Gives a pattern its type, and lists the types that its operands may then have.
    fn step(&self, typing: &mut Typing, pattern: &Pattern, ty: Llt) -> Vec<Vec<Llt>> {
        typing.patterns.push(ty);
        let fits = pattern.ty.as_ref().is_none_or(|own| match own.variable() {
            Some(index) => unify(&mut typing.type_variables[index], ty),
            None => own.resolve(&typing.type_variables) == Some(ty),
        });
        let node = match &pattern.shape {
            _ if !fits || ty.bits() > 128 || ty.is_scalable() => return Vec::new(),
            Shape::Node(node) => node,
            Shape::Variable(index) if !unify(&mut typing.variables[*index as usize], ty) => return Vec::new(),
            _ => return vec![Vec::new()],
        };
        let (op, signature) = (node.op, node.op.signature());
        let mut choices = vec![signature.bind(&[ty], &[])];
        for (index, operand) in node.operands.iter().enumerate() {
            if let Shape::Variable(variable) = operand.shape {
                match (op, index) {
                    (Op::ICmp | Op::FCmp, 0) => typing.field_widths[variable as usize] = 4,
                    (Op::IsFpClass, 1) => typing.field_widths[variable as usize] = 10,
                    _ => {}
                }
            }
            let slot = signature.operand(index).and_then(|slot| slot.ty()?.variable());
            let Some(slot) = slot.filter(|slot| choices.first().is_some_and(|types| types[*slot].is_none())) else {
                continue;
            };
            let known = match (&operand.ty, &operand.shape) {
                (Some(own), _) => own.resolve(&typing.type_variables),
                (_, Shape::Variable(index)) => Some(typing.variables[*index as usize]).filter(|ty| !ty.is_none()),
                _ => None,
            };
            let is_leaf = operand.node().is_none();
            let menu = known.map_or_else(|| self.menu(op, index, ty, typing.layout, is_leaf), |ty| vec![ty]);
            let with = |mut types: [Llt; 3], ty: Llt| {
                types[slot] = ty;
                types
            };
            choices = choices.iter().flat_map(|types| menu.iter().map(|ty| with(*types, *ty))).collect();
        }
        let operands = |types: &[Llt; 3]| -> Option<Vec<Llt>> {
            let ty_at = |index| signature.operand(index)?.ty().map_or(Some(Llt::NONE), |ty| ty.resolve(types));
            let operands: Vec<Llt> = (0..node.operands.len()).map(ty_at).collect::<Option<_>>()?;
            let values: Vec<Llt> = operands.iter().copied().filter(|ty| !ty.is_none()).collect();
            (self.occurs(op, ty, &values) && op.check_types(&[ty], &operands).is_ok())
                .then(|| operands.iter().map(|ty| if ty.is_none() { Llt::S32 } else { *ty }).collect())
        };
        choices.iter().filter_map(operands).collect()
    }

    /// The types to try for an operand whose type the result does not fix.
    fn menu(&self, op: Op, index: usize, result: Llt, layout: Layout, is_leaf: bool) -> Vec<Llt> {
        let own = result.with_bits(result.bits());
        let mut menu = match op {
            _ if is_amount(op, index) && !op.is(Traits::LANEWISE) => vec![layout.amount_type(op, result)],
            _ if is_amount(op, index) && self.has_matching_amounts && is_leaf => vec![own],
            _ if is_amount(op, index) && is_leaf => vec![layout.amount_type(op, result)],
            _ if is_amount(op, index) => vec![own, layout.amount_type(op, result)],
            Op::PtrAdd | Op::PtrMask => vec![own],
            Op::Select => vec![Llt::S1, Llt::S32, result.with_bits(1), if result.is_vector() { own } else { Llt::S1 }],
            Op::FLdexp | Op::FPowi => vec![result.with_bits(32), result.with_bits(16)],
            Op::InsertElt => vec![result.element(), if result.bits() < 32 { Llt::S32 } else { result.element() }],
            _ if op.is(Traits::LANEWISE) => self.universe.iter().map(|ty| result.with_element(ty.element())).collect(),
            _ => self.universe.clone(),
        };
        menu.sort();
        menu.dedup();
        menu
    }

    /// Whether MIR can hold this instruction, beyond what its signature says.
    fn occurs(&self, op: Op, result: Llt, operands: &[Llt]) -> bool {
        let all = || operands.iter().copied().chain([result]);
        let first = operands.first().copied().unwrap_or(result);
        let moves = !op.is(Traits::LANEWISE) || matches!(op, Op::Select | Op::FNeg | Op::FAbs | Op::FCopySign);
        let pointers_fit = match op {
            Op::PtrAdd | Op::PtrMask => result.has_pointers() && !operands[1].has_pointers(),
            Op::IntToPtr => result.has_pointers() && !first.has_pointers(),
            Op::PtrToInt => !result.has_pointers() && first.has_pointers(),
            Op::ICmp => !result.has_pointers(),
            Op::Select => !first.has_pointers(),
            Op::ExtractElt | Op::InsertElt | Op::Dup => first.has_pointers() == result.has_pointers(),
            Op::Undef | Op::BuildVector => true,
            _ => !all().any(Llt::has_pointers),
        };
        let shape_fits = match op {
            Op::ICmp | Op::FCmp | Op::IsFpClass if result.is_vector() => [1, first.bits()].contains(&result.bits()),
            Op::ICmp | Op::FCmp | Op::IsFpClass => matches!(result.bits(), 1 | 32),
            Op::SCmp | Op::UCmp => result.bits() > 1,
            Op::ExtractElt => !result.is_vector() && [first.bits(), first.bits().max(32)].contains(&result.bits()),
            Op::Dup | Op::SplatVector => {
                !first.is_vector() && [result.bits(), result.bits().max(32)].contains(&first.bits())
            }
            Op::Merge => all().all(|ty| !ty.is_vector()),
            Op::Concat => first.is_vector(),
            Op::Piece => first.size() > result.size() && first.size().is_multiple_of(result.size()),
            Op::BSwap => result.bits().is_multiple_of(16),
            _ if (Op::Ctpop..=Op::Ctls).contains(&op) => result == first || result.bits() == 32,
            _ if (Op::ReduceAdd..=Op::ReduceFMinimum).contains(&op) => first.is_vector() && result == first.element(),
            _ if (Op::FCmEq..=Op::FCmLtZ).contains(&op) => result == first,
            _ => true,
        };
        // The targets' own opcodes exist only on their registers. Nor does arithmetic on 128 bits outlive the legalizer.
        let is_generic = op <= Op::BrJt;
        let is_simple = moves || op.is(Traits::WIDENS | Traits::NARROWS) && !op.is(Traits::FLOAT_IN);
        let is_cheap = matches!(op, Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub | Op::ICmp);
        let width_fits = |ty: Llt| match ty.bits() {
            _ if self.named.contains(&ty) => true,
            128 => is_generic && (is_simple || is_cheap),
            24 => is_generic,
            1 => is_generic || !op.is(Traits::VECTOR) && first.bits() > 1,
            _ => true,
        };
        pointers_fit && shape_fits && has_float_formats(op, result, operands) && all().all(width_fits)
    }
}
