//! Matches an instruction against the rows of `sme.select`, and fills in the template of the first that fits.

use super::Refusal;
use super::constant::{logical_immediate, repeated};
use super::emit::{ALL, Arg, first_lanes, letter};
use super::select::{Phase, Selector, is_predicate, stride};
use super::table::{TABLE, Term};
use super::values::intrinsic;
use gmir_ir::{Inst, Llt, Op, Operand, VReg, low_bits, signed};
use smallvec::SmallVec;

type Args = SmallVec<Arg, 8>;

/// An instruction as the table sees it.
struct View<'a> {
    name: &'a str,
    operands: &'a [Operand],
    /// The predicate of an intrinsic that stands for a generic opcode.
    governing: Option<VReg>,
}

/// The state of one attempt at a row.
struct Match {
    /// The type whose lanes give `{T}`.
    ty: Llt,
    governing: Option<VReg>,
    bound: SmallVec<(char, Operand), 6>,
    /// An immediate operand of the instruction itself that does not fit, and the range that would.
    misfit: Option<String>,
}

impl Match {
    fn get(&self, variable: char) -> Option<Operand> {
        self.bound.iter().find(|(name, _)| *name == variable).map(|(_, operand)| *operand)
    }
}

/// The letter of a type's lanes in a row: a small one if they are unpacked.
fn size_letter(ty: Llt) -> char {
    match ty.bits() {
        _ if ty.is_scalable() && (!ty.lanes().is_power_of_two() || ty.size() > 128) => '?',
        _ if is_predicate(ty) => letter(stride(ty)),
        bits if bits < stride(ty) && stride(ty) <= 64 => letter(bits).to_ascii_lowercase(),
        bits if bits == stride(ty) => letter(bits),
        _ => '?',
    }
}

impl<'a> Selector<'a> {
    fn view(&self, inst: &'a Inst) -> Option<View<'a>> {
        let known = |name: &str| TABLE.rows.get_key_value(name).map(|(name, _)| &**name);
        let (name, operands) = (intrinsic(self.values.function, inst), inst.operands());
        if let Some(name) = name.and_then(|name| TABLE.unmasked.get(name)) {
            return Some(View { name, operands: operands.get(1..)?, governing: Some(operands[0].reg()?) });
        }
        Some(View { name: name.map_or_else(|| known(&inst.op().rule_name()), known)?, operands, governing: None })
    }

    /// Selects the instruction, and says whether any row took it.
    pub fn apply_rows(&mut self, inst: &'a Inst) -> Result<bool, Refusal> {
        let (Some(view), values) = (self.view(inst), self.values) else { return Ok(false) };
        let types = || inst.defs().chain(inst.uses()).map(|reg| values.ty(reg));
        let is_data = |ty: &Llt| ty.is_vector() && !is_predicate(*ty);
        let ty = types().find(is_data).or(types().find(|ty| ty.is_vector())).or(types().next()).unwrap_or(Llt::S64);
        let source = inst.uses().map(|reg| values.ty(reg)).find(is_data).unwrap_or(ty);
        let (size, source_size) = (size_letter(ty), size_letter(source));
        if ty.is_vector() && (size == '?' || ty.size() > 128 || inst.defs().count() > 1) {
            return Ok(false);
        }
        for row in TABLE.rows[view.name].iter().filter(|row| row.takes(size, source_size)) {
            let mut found = Match { ty, governing: view.governing, bound: SmallVec::new(), misfit: None };
            if !self.fits(&row.operands, &view, &mut found) {
                continue;
            }
            let invalid = |fault: String| Refusal::invalid(inst, format!("{} {fault}", values.function.name_of(inst)));
            if let Some(feature) = row.feature.as_ref().filter(|feature| !self.target.has(feature)) {
                if feature.starts_with("llvm") {
                    continue;
                }
                return Err(invalid(format!("of {ty} needs +{feature}")));
            }
            let mut results = Args::new();
            if self.fill(&row.template, "", &mut found, &mut results).is_some() {
                match (inst.defs().next(), &results[..]) {
                    (Some(def), &[Arg::Reg(result)]) => self.define(def, result),
                    (None, []) => {}
                    _ => return Err(invalid("has the wrong number of results".into())),
                }
                return Ok(true);
            } else if let Some(misfit) = found.misfit {
                return Err(invalid(misfit));
            }
        }
        Ok(false)
    }

    /// A constant, a splat of one or an immediate, sign-extended, and its width.
    fn number(&self, operand: Operand) -> Option<(i64, u32)> {
        match operand {
            Operand::Imm(value) => Some((value, 64)),
            Operand::Raw(literal) => Some((self.values.function.text(literal).split_once(' ')?.1.parse().ok()?, 64)),
            _ => {
                let (reg, bits) = operand.reg().map(|reg| (reg, self.values.ty(reg).bits()))?;
                let lane = || repeated(&self.constant_bytes(reg).filter(|_| bits <= 64)?, bits, 0);
                Some((self.values.constant(reg).or_else(|| Some(signed(lane()?.into(), bits) as i64))?, bits))
            }
        }
    }

    fn fits(&self, patterns: &[Term], view: &View<'_>, found: &mut Match) -> bool {
        let fits = |(pattern, operand): (&Term, &Operand)| match (operand.reg(), &pattern.list) {
            (Some(reg), Some(list)) => {
                // Folding a shared value would compute it twice, but a `not` is mostly free.
                let value = self.values.get(self.values.root(reg));
                let def =
                    value.def.filter(|def| value.region == self.region && (value.uses == 1 || def.op() == Op::Xor));
                let inner = def.and_then(|def| self.view(def));
                inner.is_some_and(|inner| inner.name == pattern.head && self.fits(list, &inner, found))
            }
            (None, Some(_)) => false,
            (_, None) => self.fits_word(pattern, *operand, view.name, found),
        };
        patterns.len() == view.operands.len() && patterns.iter().zip(view.operands).all(fits)
    }

    fn fits_word(&self, pattern: &Term, operand: Operand, opcode: &str, found: &mut Match) -> bool {
        let reg = operand.reg().map(|reg| self.values.root(reg));
        let is = |test: &dyn Fn(VReg, Llt) -> bool| reg.is_some_and(|reg| test(reg, self.values.ty(reg)));
        let number = || self.number(operand).map(|(value, _)| value);
        let fits = match &*pattern.head {
            "_" => return true,
            "zero" => return number() == Some(0),
            "ones" => return number() == Some(-1),
            "undef" => return is(&|reg, _| self.values.is_undefined(reg)),
            "a" | "b" | "c" => is(&|_, ty| !is_predicate(ty) && (ty.is_vector() || opcode == "ctpop")),
            "p" | "q" | "r" => is(&|reg, _| self.has_predicate(reg)),
            "x" | "y" => is(&|_, ty| !ty.is_vector() && (1..=64).contains(&ty.bits())),
            "x:s1" => is(&|_, ty| ty == Llt::S1),
            "f" => is(&|reg, ty| !ty.is_vector() && ty.bits() >= 16 && self.values.is_float(reg)),
            "#k" | "#l" => number().is_some(),
            _ => return pattern.predicate(opcode).is_some_and(|value| operand == Operand::Imm(value)),
        };
        let name = pattern.head.trim_start_matches('#').chars().next().expect("a variable has a name");
        let operand = reg.map_or(operand, Operand::Reg);
        let is_consistent = found.get(name).is_none_or(|earlier| earlier == operand);
        found.bound.push((name, operand));
        fits && is_consistent
    }

    /// The predicate for lanes that are all wanted. Beyond a fixed-length vector, any may be computed.
    fn all(&mut self, found: &Match) -> Option<VReg> {
        let bits = if self.phase == Phase::Fixed { 8 } else { stride(found.ty).min(64) };
        found
            .governing
            .map_or_else(|| Some(None), |reg| self.predicate(reg).map(Some))?
            .or_else(|| Some(self.emit.ptrue(bits, ALL)))
    }

    /// Appends the operands that `term` stands for in the instruction `parent`. `None` if a constant does not fit.
    fn fill(&mut self, term: &Term, parent: &str, found: &mut Match, out: &mut Args) -> Option<()> {
        let Some(list) = &term.list else { return self.fill_word(&term.head, parent, found, out) };
        let mut name = term.head.replace("{T}", &letter(stride(found.ty)).to_string());
        if name.contains("{R}") {
            name = name.replace("{R}", if self.values.ty(found.get('x')?.reg()?).bits() == 64 { "X" } else { "W" });
        }
        let mut args = Args::new();
        list.iter().try_for_each(|operand| self.fill(operand, &name, found, &mut args))?;
        let result = match (&*name, &args[..]) {
            ("not", &[Arg::Reg(predicate)]) => self.all(found).map(|all| self.emit.not(all, predicate)),
            ("flag", &[Arg::Imm(condition)]) => {
                let zero = self.emit.word("$wzr");
                self.emit.machine("CSINCWr", &[zero, zero, Arg::Imm(condition ^ 1)])
            }
            _ => self.emit.machine(&name, &args),
        };
        out.extend(result.map(Arg::Reg));
        Some(())
    }

    fn fill_word(&mut self, word: &str, parent: &str, found: &mut Match, out: &mut Args) -> Option<()> {
        let (name, form) = word.split_once(':').unwrap_or((word, ""));
        let (ty, variable) = (found.ty, name.chars().next().and_then(|name| found.get(name)));
        let reg = || variable?.reg();
        let arg: Arg = match (name, form) {
            ("all", _) => self.all(found)?.into(),
            ("lanes", _) => {
                self.emit.ptrue(stride(ty), if ty.is_scalable() { ALL } else { first_lanes(ty.lanes())? }).into()
            }
            ("undef", _) => self.emit.undefined().into(),
            ("top", _) => Arg::Imm(i64::from(stride(ty)) - 1),
            ("ne", _) => Arg::Imm(1),
            ("lo", _) => Arg::Imm(3),
            ("mi", _) => Arg::Imm(4),
            // Merging into the source needs no register of its own, and waits for no older value.
            ("a", "or-b") if self.values.is_undefined(reg()?) => self.vector(found.get('b')?.reg()?)?.into(),
            // The register of an indexed lane is encoded in fewer bits.
            ("c", "low") => {
                let whole = self.vector(reg()?)?;
                self.emit.confine(whole, "zpr", "zpr_3b");
                whole.into()
            }
            ("x", "base") => self.emit.in_class("gpr64sp", reg()?).into(),
            ("a" | "b" | "c" | "f", _) => self.vector(reg()?)?.into(),
            ("p", "clean") => {
                let predicate = self.predicate(reg()?)?;
                self.emit.cleaned(predicate, stride(self.values.ty(reg()?))).into()
            }
            ("p" | "q" | "r", _) => self.predicate(reg()?)?.into(),
            ("x", "address") => return self.indexed_address(reg()?, stride(ty)).map(|pair| out.extend(pair)),
            ("x", "mask") => {
                let condition = self.scalar(reg()?)?;
                let (zero, condition) = (self.emit.constant(Llt::S32, 0), self.emit.resized(condition, Llt::S32));
                let bit = self.emit.with_constant(Op::And, condition, 1);
                let mask = self.emit.generic(Op::Sub, Llt::S32, &[zero, bit]);
                self.emit.in_gpr(mask, 32).into()
            }
            ("x" | "y", "") => {
                let is_while = parent.starts_with("WHILE");
                let bits = if is_while { self.values.ty(reg()?).bits() } else { stride(ty).max(32) };
                matches!(bits, 32 | 64).then_some(())?;
                if is_while && self.values.constant(reg()?) == Some(0) {
                    self.emit.word(if bits == 64 { "$xzr" } else { "$wzr" })
                } else {
                    self.scalar(reg()?).map(|scalar| self.emit.in_gpr(scalar, bits))?.into()
                }
            }
            ("y", last) => return self.tile_slice(reg()?, last.parse().ok()?).map(|pair| out.extend(pair)),
            ("k" | "l", _) => return self.fill_number(variable?, form, found, out),
            _ => word.parse().map_or_else(|_| self.emit.word(word), Arg::Imm),
        };
        out.push(arg);
        Some(())
    }

    /// llc would wrap an immediate that is out of range, so each is checked here.
    fn fill_number(&mut self, operand: Operand, form: &str, found: &mut Match, out: &mut Args) -> Option<()> {
        let (value, width) = self.number(operand)?;
        let (bits, unsigned) = (i64::from(stride(found.ty)), |value: i64| value & low_bits(width) as i64);
        let tiles = form.strip_prefix("za").and_then(|size| "BHSDQ".find(size));
        let (value, low, high) = match (form, form.split_once("..")) {
            (_, Some((low, high))) => {
                let (low, high) = (low.parse().ok()?, high.parse().ok()?);
                (if low < 0 { value } else { unsigned(value) }, low, high)
            }
            ("left", _) => (value, 0, bits - 1),
            ("right", _) => (value, 1, bits),
            ("rest", _) => (bits.wrapping_sub(value), 1, bits - 1),
            ("lane", _) => (value, 0, 128 / bits - 1),
            ("bytes", _) => (value.checked_mul(bits / 8)?, 0, 255),
            ("logical", _) => (logical_immediate(value as u64, width)?, 0, i64::MAX),
            ("shifted" | "negated", _) => {
                let value = unsigned(if form == "negated" { value.wrapping_neg() } else { value });
                let shift =
                    [0, 8].into_iter().find(|by| (0..256).contains(&(value >> by)) && value % (1 << by) == 0)?;
                out.extend([Arg::Imm(value >> shift), Arg::Imm(shift)]);
                return Some(());
            }
            _ => (value, 0, (1 << tiles?) - 1),
        };
        if !(low..=high).contains(&value) {
            found.misfit =
                matches!(operand, Operand::Imm(_)).then(|| format!("takes {low} to {high} here, not {value}"));
            return None;
        }
        out.push(if tiles.is_some() {
            self.emit.word(&format!("${}{value}", form.to_lowercase()))
        } else {
            Arg::Imm(value)
        });
        Some(())
    }
}
