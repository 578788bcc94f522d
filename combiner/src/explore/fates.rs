//! What becomes of each instruction of the input.

use super::Outcome;
use crate::extract::{Choice, Form};
use crate::graph::Link;
use egg::Id;
use gmir_ir::{Inst, Op, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is in the skeleton, or a constant, or a copy.
    Untouched,
    Kept,
    /// Its value is needed, and is computed in another way.
    Changed,
    /// Only instructions that change or die have used it.
    Dead,
    /// Dead, and counted towards the saving of one changed value.
    Claimed,
}

pub struct Fates<'a> {
    /// The pure vregs that are not constants, in dominator order.
    pub in_order: Vec<VReg>,
    fates: Vec<Fate>,
    /// For each pure vreg, its instruction and its rank in that order.
    defs: Vec<Option<(&'a Inst, usize)>>,
    /// For each class, the first vreg of the input that holds it in the output.
    holders: Vec<Option<VReg>>,
    /// For each node of the input, its first vreg.
    names: Vec<Option<VReg>>,
}

impl<'a> Fates<'a> {
    pub fn new(outcome: Outcome<'a>) -> Fates<'a> {
        let Outcome { function, graph, values, extractor, .. } = outcome;
        let (mut defs, mut in_order) = (vec![None; values.len()], Vec::new());
        let (mut firsts, mut names) = (vec![None; graph.size()], vec![None; graph.size()]);
        for inst in outcome.order.iter().flat_map(|block| &function.blocks[*block as usize].insts) {
            for def in inst.defs().filter(|def| values[def.index()].is_pure) {
                defs[def.index()] = Some((inst, in_order.len()));
                if !values[def.index()].is_literal {
                    in_order.push(def);
                    names[usize::from(outcome.node_of(def))].get_or_insert(def);
                    firsts[usize::from(graph.resolve(outcome.node_of(def)))].get_or_insert(def);
                }
            }
        }
        let mut fates = Fates {
            in_order,
            fates: vec![Fate::Untouched; values.len()],
            defs,
            holders: vec![None; graph.size()],
            names,
        };
        let mut is_used: Vec<bool> = values.iter().map(|value| value.is_root).collect();
        for &reg in fates.in_order.iter().rev() {
            let (inst, node) = (fates.inst(reg), outcome.node_of(reg));
            let class = graph.resolve(node);
            let is_first = firsts[usize::from(class)] == Some(reg) && graph.home(class).position > 0;
            let is_new_tile = || match extractor.choice(class) {
                Choice::Link(link) if let Link::Tile { nodes, .. } = graph.link(link) => {
                    extractor.is_live(class) && nodes.iter().any(|(_, node)| !graph.entry(*node).is_input)
                }
                _ => false,
            };
            let fate = if !(is_used[reg.index()] || is_first && extractor.is_live(class)) {
                Fate::Dead
            } else if inst.op() == Op::Copy {
                Fate::Untouched
            } else if is_first && outcome.selection.0[usize::from(class)] == Form::Node(node) && !is_new_tile() {
                Fate::Kept
            } else {
                Fate::Changed
            };
            if matches!(fate, Fate::Kept | Fate::Untouched) {
                inst.uses().for_each(|operand| is_used[operand.index()] = true);
            }
            if matches!(fate, Fate::Kept | Fate::Changed) {
                let computed = outcome.aliases(class).filter(|class| graph.home(*class).position > 0);
                computed.for_each(|class| fates.holders[usize::from(class)] = Some(reg));
            }
            fates.fates[reg.index()] = fate;
        }
        fates
    }

    pub fn of(&self, reg: VReg) -> Fate {
        self.fates[reg.index()]
    }

    pub fn inst(&self, reg: VReg) -> &'a Inst {
        self.defs[reg.index()].expect("the value is pure").0
    }

    pub fn rank(&self, reg: VReg) -> usize {
        self.defs[reg.index()].map_or(0, |(_, rank)| rank)
    }

    pub fn holder(&self, class: Id) -> Option<VReg> {
        self.holders[usize::from(class)]
    }

    pub fn name(&self, node: Id) -> Option<VReg> {
        self.names[usize::from(node)]
    }

    /// A value and the dead ones below it that no other has claimed, in order.
    pub fn claim(&mut self, reg: VReg) -> Vec<VReg> {
        let (mut cone, mut next) = (vec![reg], 0);
        while let Some(&user) = cone.get(next) {
            next += 1;
            for operand in self.inst(user).uses() {
                if self.of(operand) == Fate::Dead {
                    self.fates[operand.index()] = Fate::Claimed;
                    cone.push(operand);
                }
            }
        }
        cone.sort_by_key(|reg| self.rank(*reg));
        cone
    }
}
