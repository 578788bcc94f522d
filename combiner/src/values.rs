//! What each vreg of the input stands for: a node of the graph, or a value of the skeleton.

use crate::facts::Facts;
use crate::graph::Graph;
use crate::regions::{self, Span};
use egg::Id;
use gmir_ir::{Cfg, Function, Inst, Traits, VReg};

/// What a vreg of the input stands for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    /// The node of its instruction. A vreg that the skeleton defines has one only once a pure value needs it.
    pub node: Option<Id>,
    /// Its instruction is in the graph, not in the skeleton.
    pub is_pure: bool,
    /// Its instruction is the plain spelling of a constant, and stays as long as something uses it.
    pub is_literal: bool,
    /// The node is that of another value, which this one equals.
    pub is_alias: bool,
    /// The skeleton uses it, or another region does.
    pub is_root: bool,
    /// Another region uses it, and so it keeps its name.
    pub is_shared: bool,
    /// On AMDGPU, it is the same in every thread.
    pub(crate) is_uniform: bool,
    /// Where in dominator order the blocks that its def dominates end. It is zero until the walk has passed the def.
    pub(crate) reach: u32,
    /// Where its facts are, if they were worked out at its def.
    pub(crate) facts: u32,
}

/// The values of a function, by vreg.
pub struct Values {
    pub(crate) all: Vec<Value>,
    /// Those that have a node in the current region's graph.
    pub(crate) in_graph: Vec<VReg>,
    /// The first is a placeholder.
    pub(crate) derived_facts: Vec<Facts>,
    /// Some vreg is a scalable vector.
    pub(crate) has_scalable: bool,
}

impl std::ops::Deref for Values {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.all
    }
}

impl Values {
    pub fn new(function: &Function, cfg: &Cfg, regions: &[Vec<Span>]) -> Values {
        let mut all = vec![Value::default(); function.vregs.len()];
        for (value, _) in
            all.iter_mut().zip(regions::shared_vregs(function, regions)).filter(|(_, is_shared)| *is_shared)
        {
            (value.is_root, value.is_shared) = (true, true);
        }
        for (_, block) in (0..).zip(&function.blocks).filter(|(index, _)| !cfg.is_reachable(*index)) {
            let users = block.insts.iter().filter(|inst| !inst.op().is(Traits::META));
            users.flat_map(Inst::uses).for_each(|reg| all[reg.index()].is_root = true);
        }
        let mut derived_facts = Vec::with_capacity(all.len() / 8 + 4);
        derived_facts.push(Facts::NONE);
        let has_scalable = function.vregs.iter().fold(false, |some, info| some | info.ty.is_scalable());
        Values { in_graph: Vec::with_capacity(all.len().min(regions::SIZE)), all, derived_facts, has_scalable }
    }

    /// The vregs whose instructions are in the graph.
    pub fn pure(&self) -> impl Iterator<Item = VReg> + '_ {
        self.in_graph.iter().copied().filter(|reg| self[reg.index()].is_pure)
    }

    /// The nodes that the skeleton, or another region, needs.
    pub fn roots(&self) -> Vec<Id> {
        // Without a branch, which would be mispredicted for one value in three.
        let (mut roots, mut count) = (vec![Id::default(); self.in_graph.len()], 0);
        for value in self.in_graph.iter().map(|reg| &self[reg.index()]) {
            roots[count] = value.node.unwrap_or_default();
            count += usize::from(value.is_pure & value.is_root);
        }
        roots.truncate(count);
        roots
    }

    /// Keeps only the facts of the values of a graph that has been placed.
    pub fn leave(&mut self, graph: &Graph<'_>) {
        for reg in self.in_graph.drain(..) {
            let value = &mut self.all[reg.index()];
            let class = value.node.take().map(|node| graph.resolve(node));
            // A vector of constants is an instruction like any other to the next region.
            value.is_literal &= class.is_some_and(|class| !graph.ty(class).is_vector() || graph.is_undef(class));
            if let Some(class) = class.filter(|_| value.is_shared && value.is_pure) {
                value.facts = self.derived_facts.len() as u32;
                self.derived_facts.push(if graph.is_undef(class) { Facts::NONE } else { graph.facts(class) });
            }
            value.is_pure = false;
        }
    }
}
