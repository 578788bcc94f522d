//! Draws well-typed functions with branches, a loop, memory and calls.

use crate::document;
use gmir_ir::opcode::Kind;
use gmir_ir::{Layout, Llt, Op, predicate, signed};
use gmir_prover::{Form, edge_value, forms, mix};

const OPCODES: &str = "add add sub sub mul and and or or xor xor shl shl lshr lshr ashr smin smax umin umax abs icmp icmp icmp \
    select select zext zext sext sext anyext trunc trunc sext_inreg ctpop ctlz cttz bswap bitreverse rotl fshr uaddsat ssubsat \
    udiv srem fadd fsub fmul fma fneg fneg fabs fcopysign fcmp fcmp fminnum fmaxnum sitofp bitcast build_vector \
    insert_vector_elt extract_vector_elt";

/// The lines that define `%name` by one instruction, with `values` for its register operands and `number` for the rest.
pub fn instruction(op: Op, form: &Form, name: &str, values: &[String], number: impl Fn(usize) -> u32) -> String {
    let operand = |(index, value): (usize, &String)| {
        let named = |names: [&'static str; 16]| {
            let names: Vec<&str> = names.into_iter().filter(|name| !name.is_empty()).collect();
            names[number(index) as usize % names.len()]
        };
        match op.signature().operand(index).unwrap().kind {
            Kind::IntPredicate => format!("intpred({})", named(predicate::INTEGER)),
            Kind::FloatPredicate => format!("floatpred({})", named(predicate::FLOAT)),
            Kind::Immediate => number(index).to_string(),
            _ => value.clone(),
        }
    };
    let operands = values.iter().enumerate().map(operand).collect::<Vec<_>>().join(", ");
    let opcode = if op.is_intrinsic() { format!("{} intrinsic(@{op}),", op.carrier()) } else { op.to_string() };
    let class = op.signature().defs[0].class.unwrap_or("_");
    format!("%{name}:{class}({}) = {opcode} {operands};", form.result)
}

/// The lines that define `%name` as `value` in every lane.
pub fn constant(name: &str, ty: Llt, value: u128) -> String {
    let scalar =
        |name: &str| format!("%{name}:_({}) = G_CONSTANT i{} {};", ty.element(), ty.bits(), signed(value, ty.bits()));
    let lanes = vec![format!("%{name}e"); ty.lanes() as usize].join(", ");
    if ty.is_vector() {
        format!("{}%{name}:_({ty}) = G_BUILD_VECTOR {lanes};", scalar(&format!("{name}e")))
    } else {
        scalar(name)
    }
}

/// Whether a register of either target holds the type as it is.
pub fn is_natural(ty: Llt) -> bool {
    let has_size = !ty.is_vector() || matches!(ty.size(), 64 | 128);
    matches!(ty.bits(), 8 | 16 | 32 | 64) && has_size && !ty.has_pointers()
}

pub struct Generator {
    layout: Layout,
    menu: Vec<(Op, Vec<Form>)>,
    state: u64,
    text: String,
    /// The values that dominate the next instruction.
    pool: Vec<(String, Llt)>,
    count: usize,
}

impl Generator {
    pub fn new(layout: Layout) -> Generator {
        let usable = |op: Op| {
            let is_flag = |index: usize| matches!((op, index), (Op::ICmp | Op::FCmp, 0) | (Op::Select, 1));
            let fits = |(index, ty): (usize, Llt)| if is_flag(index) { ty.bits() == 1 } else { is_natural(ty) };
            let is_usual = |form: &Form| {
                let mut types = [form.result].into_iter().chain(form.operands.iter().map(|it| it.ty)).enumerate();
                let has_own_lanes = !matches!(op, Op::InsertElt | Op::ExtractElt)
                    || types
                        .clone()
                        .take(if op == Op::InsertElt { 3 } else { 2 })
                        .all(|(_, ty)| ty.bits() == form.result.bits());
                let has_own_amount =
                    !(Op::Shl..=Op::Ctls).contains(&op) || types.clone().all(|(_, ty)| ty == form.result);
                has_own_lanes && has_own_amount && types.all(fits)
            };
            (op, forms(op).into_iter().filter(is_usual).collect())
        };
        let menu = OPCODES.split_whitespace().map(|name| usable(Op::from_rule_name(name).unwrap())).collect();
        Generator { layout, menu, state: 0, text: String::new(), pool: Vec::new(), count: 0 }
    }

    fn draw(&mut self, limit: usize) -> usize {
        self.state = mix(self.state, 0);
        self.state as usize % limit
    }

    /// AMDGPU's legalization packs narrow lanes into words, where one poison lane spoils its neighbours.
    fn makes_poison(&self) -> bool {
        self.layout == Layout::AArch64
    }

    fn name(&mut self) -> String {
        self.count += 1;
        format!("v{}", self.count)
    }

    fn define(&mut self, ty: Llt, rest: &str) -> String {
        let name = format!("%{}", self.name());
        self.text += &format!("{name}:_({ty}) = {rest};");
        name
    }

    fn constant(&mut self, ty: Llt, value: u128) -> String {
        let name = self.name();
        self.text += &constant(&name, ty, value & ty.mask());
        format!("%{name}")
    }

    /// The operands and memory operand of an access near one of the two pointers.
    fn place(&mut self, kind: &str, ty: Llt) -> String {
        let (offset, base) = (self.draw(4) * ty.size() as usize / 8, self.draw(3) / 2);
        let offset = self.constant(Llt::S64, offset as u128);
        let space = u32::from(self.layout == Layout::Amdgpu);
        let pointer = self.define(self.layout.pointer(space), &format!("G_PTR_ADD %p{base}, {offset}"));
        format!("{pointer} :: ({kind} ({ty}), addrspace {space})")
    }

    fn value(&mut self, ty: Llt) -> String {
        let recent: Vec<String> =
            self.pool.iter().rev().filter(|it| it.1 == ty).take(3).map(|it| it.0.clone()).collect();
        let name = match self.draw(10) {
            0 | 1 if ty.bits() > 1 => return self.constant(ty, edge_value(self.state, ty.bits())),
            2.. if !recent.is_empty() => {
                return recent[self.draw(2 * recent.len()).saturating_sub(recent.len())].clone();
            }
            _ if ty.bits() == 1 => {
                let compared = ty.with_bits(if ty.is_vector() { (128 / ty.lanes()).min(64) } else { 32 });
                let (x, y, how) = (self.value(compared), self.value(compared), ["eq", "ult", "sgt"][self.draw(3)]);
                self.define(ty, &format!("G_ICMP intpred({how}), {x}, {y}"))
            }
            _ => {
                let place = self.place("load", ty);
                self.define(ty, &format!("G_LOAD {place}"))
            }
        };
        self.pool.push((name.clone(), ty));
        name
    }

    fn compute(&mut self) {
        let (last, index) = (self.pool.last().map(|it| it.1), self.draw(self.menu.len()));
        if let Some((name, ty)) =
            self.pool.last().cloned().filter(|it| it.1.is_vector() && it.1.bits() > 1 && index % 5 == 0)
        {
            let (other, lanes) = (self.value(ty), ty.lanes() as usize);
            let spare = usize::from(self.makes_poison());
            let lane =
                |_| self.draw(2 * lanes + spare).checked_sub(spare).map_or("undef".into(), |lane| lane.to_string());
            let mask = (0..lanes).map(lane).collect::<Vec<_>>().join(", ");
            let name = self.define(ty, &format!("G_SHUFFLE_VECTOR {name}, {other}, shufflemask({mask})"));
            return self.pool.push((name, ty));
        }
        // Going on from the last value makes the deep expressions that rules match.
        let (op, mut forms) = self.menu[index].clone();
        let goes_on = |form: &Form| form.operands.iter().any(|it| Some(it.ty) == last && it.limit.is_none());
        if forms.iter().any(goes_on) {
            forms.retain(goes_on);
        }
        let form = &forms[self.draw(forms.len())];
        let numbers: Vec<u32> =
            form.operands.iter().map(|it| self.draw(it.limit.unwrap_or(1) as usize) as u32).collect();
        let number = |index: usize| {
            if op == Op::SextInReg { numbers[index].clamp(1, form.result.bits() - 1) } else { numbers[index] }
        };
        let operand = |(operand, number): (&gmir_prover::FormOperand, &u32)| match operand.limit {
            Some(_) if operand.is_immediate => String::new(),
            Some(_) if operand.ty != form.result || self.draw(4) > 0 || !self.makes_poison() => {
                self.constant(operand.ty, (number % form.result.bits()).into())
            }
            _ => self.value(operand.ty),
        };
        let values: Vec<String> = form.operands.iter().zip(&numbers).map(operand).collect();
        let name = self.name();
        self.text += &instruction(op, form, &name, &values, number);
        self.pool.push((format!("%{name}"), form.result));
    }

    /// Some instructions, and a store of what the last one makes.
    fn stretch(&mut self) -> (String, Llt) {
        (0..=self.draw(5)).for_each(|_| self.compute());
        let (mut name, mut ty) = self.pool.last().cloned().unwrap();
        if ty.bits() == 1 {
            ty = ty.with_bits((64 / ty.lanes()).max(8));
            name = self.define(ty, &format!("G_SEXT {name}"));
        }
        let place = self.place("store", ty);
        self.text += &format!("G_STORE {name}, {place};");
        if self.layout == Layout::AArch64 && self.draw(8) == 0 {
            let argument = self.value(Llt::S32);
            self.text += &format!(
                "ADJCALLSTACKDOWN 0, 0, implicit-def $sp, implicit $sp; $w0 = COPY {argument}
                BL &g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp, implicit $w0
                ADJCALLSTACKUP 0, 0, implicit-def $sp, implicit $sp;"
            );
        }
        (name, ty)
    }

    /// A function that is not yet legalized. It takes two pointers.
    pub fn function(&mut self, seed: u64) -> String {
        (self.state, self.count, self.pool) = (seed, 0, Vec::new());
        self.text = match self.layout {
            Layout::AArch64 => "%p0:_(p0) = COPY $x0; %p1:_(p0) = COPY $x1;",
            Layout::Amdgpu => "%p0:_(p1) = COPY $vgpr0_vgpr1; %p1:_(p1) = COPY $vgpr2_vgpr3;",
        }
        .into();
        let (first, ty) = self.stretch();
        let shape = self.draw(3);
        if shape == 1 {
            let (condition, kept) = (self.value(Llt::S1), self.pool.len());
            self.text += &format!("G_BRCOND {condition}, %bb.2; G_BR %bb.1; bb.1:;");
            self.stretch();
            let other = self.value(ty);
            self.pool.truncate(kept);
            self.text += "bb.2:;";
            let merged = self.define(ty, &format!("G_PHI {first}, %bb.0, {other}, %bb.1"));
            self.pool.push((merged, ty));
        } else if shape == 2 {
            let [zero, one, end] = [0, 1, 3].map(|value| self.constant(Llt::S32, value));
            self.text += &format!(
                "bb.1:; %i:_(s32) = G_PHI {zero}, %bb.0, %next, %bb.1; %sum:_({ty}) = G_PHI {first}, %bb.0, %again, %bb.1;"
            );
            self.pool.extend([("%i".into(), Llt::S32), ("%sum".into(), ty)]);
            self.stretch();
            let carried = self.value(ty);
            self.text += &format!(
                "%again:_({ty}) = G_XOR {carried}, %sum; %next:_(s32) = G_ADD %i, {one}
                %more:_(s1) = G_ICMP intpred(ult), %next, {end}; G_BRCOND %more, %bb.1; G_BR %bb.2; bb.2:;"
            );
            self.pool.push(("%again".into(), ty));
        }
        self.stretch();
        self.text += if self.layout == Layout::AArch64 { "RET_ReallyLR" } else { "SI_RETURN" };
        document(&format!("f{seed}"), &self.text)
    }
}
