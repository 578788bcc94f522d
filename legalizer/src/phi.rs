//! Phis. Their results are cut up when their block is reached, and their operands once every block has been.

use crate::table::Action;
use crate::{Legalizer, Values};
use gmir_ir::{Inst, Llt, Op, Operand, VReg};

pub(crate) struct Pending {
    pub phi: Inst,
    /// The results of the legal phis that stand for it.
    parts: Values,
}

impl Legalizer<'_> {
    /// Takes a phi, or a comment among the phis.
    pub(crate) fn start_phi(&mut self, phi: Inst) {
        let mut parts = Values::new();
        if phi.op() == Op::Phi && !matches!(self.phi_action(&phi, self.ty(phi.def(0))), Action::Legal) {
            if let Some(value) = self.phi_of(&phi, self.ty(phi.def(0)), &mut parts) {
                self.replace(phi.def(0), value);
            }
        } else {
            self.at(self.marks[self.block as usize].after_phis, |l| l.link(phi.clone(), true));
        }
        if phi.is_phi() {
            self.phis.push(Pending { phi, parts });
        }
    }

    /// The next step for a part of `phi` that has this type.
    fn phi_action(&self, phi: &Inst, ty: Llt) -> Action {
        if ty.is_vector() && self.is_scalarized(phi) {
            return Action::Split(0, 1);
        }
        self.verdict_at(Op::Phi, ty, Llt::NONE).action
    }

    fn phi_of(&mut self, phi: &Inst, ty: Llt, leaves: &mut Values) -> Option<VReg> {
        let action = self.phi_action(phi, ty);
        if let Action::Legal = action {
            let def = self.function.new_vreg(ty);
            self.at(self.marks[self.block as usize].after_phis, |l| l.link(Inst::new(Op::Phi, &[def], []), true));
            leaves.push(def);
            return Some(def);
        }
        let types = Self::part_types(ty, action);
        if types.is_empty() {
            return self.refuse(format!("no register holds {ty}"));
        }
        let parts =
            types.into_iter().map(|part| self.nested(|l| l.phi_of(phi, part, leaves))).collect::<Option<Values>>()?;
        Some(self.put_together(&parts, action, ty))
    }

    /// Cuts an operand up as [`Self::phi_of`] cut the result.
    fn phi_leaves(&mut self, phi: &Inst, x: VReg, leaves: &mut Values) {
        match self.phi_action(phi, self.ty(x)) {
            Action::Legal => leaves.push(self.in_register(x)),
            action => self.take_apart(x, action).into_iter().for_each(|part| self.phi_leaves(phi, part, leaves)),
        }
    }

    pub(crate) fn finish_phi(&mut self, Pending { phi, parts }: Pending) {
        if parts.is_empty() {
            for reg in phi.uses() {
                self.in_register(self.resolve(reg));
            }
            return;
        }
        let mut operands: Vec<Vec<Operand>> = vec![Vec::new(); parts.len()];
        for pair in phi.operands().chunks(2) {
            let (Some(x), Some(&Operand::Block(block))) = (pair[0].reg(), pair.get(1)) else { continue };
            if self.ty(x) != self.ty(phi.def(0)) {
                self.refuse::<()>("its operands have another type than its result");
                return;
            }
            let mut leaves = Values::new();
            self.at(self.marks[block as usize].before_terminators, |l| l.phi_leaves(&phi, l.resolve(x), &mut leaves));
            operands.iter_mut().zip(leaves).for_each(|(list, leaf)| list.extend([leaf.into(), pair[1]]));
        }
        for (def, operands) in parts.into_iter().zip(operands) {
            self.set_def(def, Inst::new(Op::Phi, &[def], operands));
        }
    }
}
