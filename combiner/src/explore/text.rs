//! Nodes as text: in MIR's syntax for forms, and in the notation of rules for proofs and pictures.

use super::forms::{Source, Tree};
use super::{Explorer, Outcome};
use crate::node::Node;
use egg::Id;
use gmir_ir::opcode::Kind;
use gmir_ir::{Function, Inst, Op, VReg, predicate, signed};

/// An instruction as it was read, without its debug location.
pub fn show(function: &Function, inst: &Inst) -> String {
    let line = function.show(inst);
    let Some((before, after)) = line.split_once(" debug-location ") else { return line };
    before.trim_end_matches(',').to_owned() + after.find(" :: ").map_or("", |memory| &after[memory..])
}

/// A constant's value: one number for a scalar or a splat, and else a list.
pub fn constant(node: &Node) -> String {
    let (ty, bits) = (node.ty, node.ty.bits());
    let lane = |index: u32| match (node.bits() >> (index * bits) & ty.mask(), node.op, bits) {
        (value, Op::FConstant, 32) => format!("{:?}", f32::from_bits(value as u32)),
        (value, Op::FConstant, 64) => format!("{:?}", f64::from_bits(value as u64)),
        (value, ..) if signed(value, bits).unsigned_abs() <= 4096 => signed(value, bits).to_string(),
        (value, ..) => format!("{value:#x}"),
    };
    let lanes: Vec<String> = (0..ty.lanes()).map(lane).collect();
    if lanes.iter().all(|lane| *lane == lanes[0]) { lanes[0].clone() } else { format!("<{}>", lanes.join(", ")) }
}

impl Outcome<'_> {
    /// A node's operands in MIR's order, given the text of those that are values.
    pub(super) fn operand_texts(
        &self,
        node: &Node,
        mut values: impl Iterator<Item = String>,
        is_mir: bool,
    ) -> Vec<String> {
        let wrap = |keyword: &str, text: &str| if is_mir { format!("{keyword}({text})") } else { text.to_owned() };
        let mut immediates = (0..).map(|index| node.imm(index) as usize);
        let lane = |lane: &i32| if *lane >= 0 { lane.to_string() } else { "undef".into() };
        let slots = node.op.signature().operands.iter().filter_map(|slot| match slot.kind {
            Kind::Value(_) => values.next(),
            Kind::Mask => {
                let lanes = self.graph.mask(node).iter().map(lane).collect::<Vec<_>>().join(", ");
                Some(if is_mir { format!("shufflemask({lanes})") } else { format!("<{lanes}>") })
            }
            Kind::IntPredicate => Some(wrap("intpred", predicate::INTEGER.get(immediates.next()?)?)),
            Kind::FloatPredicate => Some(wrap("floatpred", predicate::FLOAT.get(immediates.next()?)?)),
            _ => immediates.next().map(|value| value.to_string()),
        });
        let mut texts: Vec<String> = slots.collect();
        texts.extend(values);
        texts
    }

    /// A vector constant takes one line, where MIR would define each lane first.
    fn instruction(&self, name: &str, node: &Node, values: impl Iterator<Item = String>) -> String {
        let (op, ty) = (node.op, node.ty);
        let flags: String = node.flags().words().map(|word| format!("{word} ")).collect();
        let operation = match op {
            _ if node.is_constant() && ty.is_vector() => {
                let value = constant(node);
                format!("G_BUILD_VECTOR {}", if value.starts_with('<') { value } else { format!("splat({value})") })
            }
            Op::Constant => format!("{op} i{} {}", ty.bits(), signed(node.bits(), ty.bits())),
            Op::FConstant => format!("{op} {}", constant(node)),
            Op::Piece => format!("G_UNMERGE_VALUES {}  ; result {}", values.collect::<String>(), node.imm(0)),
            _ if op.is_intrinsic() => {
                format!("{} intrinsic(@{op}), {}", op.carrier(), self.operand_texts(node, values, true).join(", "))
            }
            _ => format!("{op} {}", self.operand_texts(node, values, true).join(", ")),
        };
        format!("{name}:_({ty}) = {flags}{}", operation.trim_end())
    }
}

impl Explorer<'_> {
    /// New values are called `%t0`, `%t1` and so on.
    pub(super) fn tree_text(&self, reg: VReg, tree: &Tree) -> Vec<String> {
        let Outcome { function, graph, .. } = self.outcome;
        let name = |source: Source| match source {
            Source::Reg(other) => function.vreg_name(other),
            _ if source == tree.result => function.vreg_name(reg),
            Source::Line(line) => format!("%t{line}"),
        };
        if let Source::Reg(_) = tree.result {
            return vec![format!("{}:_({}) = COPY {}", function.vreg_name(reg), function.ty(reg), name(tree.result))];
        }
        let lines = tree.lines.iter().enumerate();
        lines
            .map(|(line, (node, sources))| {
                self.outcome.instruction(
                    &name(Source::Line(line)),
                    graph.node(*node),
                    sources.iter().copied().map(name),
                )
            })
            .collect()
    }

    /// The instructions of some vregs, each after the constants that it is the first to use.
    pub(super) fn input_text(&self, cone: &[VReg]) -> Vec<String> {
        let Outcome { function, graph, values, .. } = self.outcome;
        let (mut lines, mut shown) = (Vec::new(), hashbrown::HashSet::new());
        for inst in cone.iter().map(|reg| self.fates.inst(*reg)) {
            for literal in inst.uses().filter(|reg| values[reg.index()].is_literal && shown.insert(*reg)) {
                let node = graph.node(graph.resolve(self.outcome.node_of(literal)));
                lines.push(self.outcome.instruction(&function.vreg_name(literal), node, std::iter::empty()));
            }
            if shown.insert(inst.def(0)) {
                lines.push(show(function, inst));
            }
        }
        lines
    }

    /// A leaf's vreg, or a constant's value.
    pub(super) fn atom(&self, id: Id) -> Option<String> {
        let Outcome { function, graph, .. } = self.outcome;
        let node = graph.node(id);
        match node.op {
            _ if node.is_leaf() => Some(function.vreg_name(graph.leaf_vreg(node))),
            _ if node.is_constant() => Some(constant(node)),
            Op::Undef => Some("undef".into()),
            _ => None,
        }
    }

    /// A node as a rule would write it. `inner` gives the node to spell out for an operand; the others go by name.
    pub(super) fn term(&self, id: Id, inner: &dyn Fn(Id) -> Option<Id>) -> String {
        const MAX_NODES: u32 = 16;
        self.spell(id, inner, &mut { MAX_NODES })
    }

    /// A node of the input with its operands in the same block, as far as a rule might look.
    pub(super) fn pattern(&self, id: Id) -> String {
        let graph = self.outcome.graph;
        let is_own = |node: &Id| graph.entry(*node).is_input && graph.home(*node).block == graph.home(id).block;
        let below = |node: Id| graph.operands(graph.node(node)).iter().copied().filter(is_own);
        let near: Vec<Id> = below(id).flat_map(|operand| below(operand).chain([operand])).collect();
        self.term(id, &|operand| near.contains(&operand).then_some(operand))
    }

    fn spell(&self, id: Id, inner: &dyn Fn(Id) -> Option<Id>, budget: &mut u32) -> String {
        let Outcome { function, graph, .. } = self.outcome;
        if let Some(atom) = self.atom(id).or_else(|| (*budget == 0).then(|| "...".into())) {
            return atom;
        }
        *budget -= 1;
        let node = graph.node(id);
        let operand = |operand: &Id| match (inner(*operand), self.name(*operand)) {
            (Some(spelled), _) if spelled != id => self.spell(spelled, inner, budget),
            (_, Some(reg)) if self.atom(*operand).is_none() => function.vreg_name(reg),
            _ => self.spell(*operand, &|_| None, budget),
        };
        let operands = self.outcome.operand_texts(node, graph.operands(node).iter().map(operand), false);
        format!("({} {})", node.op.rule_name(), operands.join(" "))
    }

    /// The input's name for a node, or for its class.
    pub(super) fn name(&self, id: Id) -> Option<VReg> {
        let graph = self.outcome.graph;
        self.fates.name(id).or_else(|| graph.members(graph.find(id)).find_map(|member| self.fates.name(member)))
    }
}
