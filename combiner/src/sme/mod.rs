//! AArch64 without NEON, and the choices that SME leaves to the legalizer.

mod cost;
mod count;
mod webs;

pub(crate) use cost::price;

use crate::book::{ProcedureId, procedures};
use crate::{Combiner, Reason};
use gmir_ir::{Error, Function, Module};
use gmir_legalizer::sme::{self, ZaRewrite};
use gmir_legalizer::{Arch, Choices, Target, legalize_with};
use webs::Webs;

procedures! {
    "sme":
    ZA_IMMEDIATE "za_immediate" "A ZA load or store takes a vnum of 0 to 15 as its immediate.";
    ZA_ADD "za_add" "A ZA load or store adds its vnum to its base, in rows, and to its slice.";
    ZA_WINDOW "za_window" "A vnum is split into an addition, which neighbouring accesses share, and an immediate.";
    ZA_EXPANDED "za_expanded" "Rows that the address of a ZA load or store adds to its base move into its vnum.";
    ZA_SPLIT_VNUM "za_split_vnum" "A vnum of v + constant is taken apart, so that accesses share the product of v.";
    SCALARIZE "streaming_scalars" "Fixed-length vectors become scalars where those take fewer instructions than SVE.";
}

const ZA_REWRITES: [(ZaRewrite, ProcedureId); 5] = [
    (ZaRewrite::Immediate, ZA_IMMEDIATE),
    (ZaRewrite::Add, ZA_ADD),
    (ZaRewrite::Window, ZA_WINDOW),
    (ZaRewrite::Expanded, ZA_EXPANDED),
    (ZaRewrite::SplitVnum, ZA_SPLIT_VNUM),
];

/// Why a function has been handed back to llc as `failedISel`, if it has.
type Note = Result<Option<String>, Error>;

impl Combiner {
    /// Makes a function legal, as [`gmir_legalizer::legalize`] does, with the rewrites of this book where there is a
    /// choice. Adds those that fired to `hits`.
    pub fn legalize(
        &self,
        function: &mut Function,
        target: &Target,
        module: &Module<'_>,
        hits: &mut Vec<Reason>,
    ) -> Note {
        let mut choices = self.choices();
        if sme::has_only_sve(target)
            && self.book.allows(SCALARIZE)
            && let Some(webs) = Webs::new(function)
        {
            let chosen = webs.choose(|scalarized| self.trial(function, target, module, scalarized));
            hits.extend(chosen.iter().filter(|is_scalar| **is_scalar).map(|_| self.book.reason(SCALARIZE)));
            choices.scalarized = webs.offsets(&chosen);
        }
        self.logged(choices, hits, |choices| legalize_with(function, target, module, choices))
    }

    /// The last step for a combined function: [`sme::finish`], with the rewrites of this book.
    #[inline]
    pub fn finish(
        &self,
        function: &mut Function,
        target: &Target,
        module: &Module<'_>,
        hits: &mut Vec<Reason>,
    ) -> Note {
        // `sme::finish` would say the same, at the price of touching its pages.
        if target.arch != Arch::AArch64 {
            return Ok(None);
        }
        self.logged(self.choices(), hits, |choices| sme::finish(function, target, module, choices))
    }

    /// What a function becomes with these instructions on scalars, if it gets through.
    fn trial(
        &self,
        function: &Function,
        target: &Target,
        module: &Module<'_>,
        scalarized: hashbrown::HashSet<usize>,
    ) -> Option<Function> {
        let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
        let (mut function, mut choices) = (function.clone(), Choices { scalarized, ..self.choices() });
        let is_through = legalize_with(&mut function, target, module, &mut choices) == Ok(None)
            && self.combine(&mut function, target).is_ok()
            && sme::finish(&mut function, target, module, &mut choices) == Ok(None);
        is_through.then_some(function)
    }

    fn choices(&self) -> Choices {
        let disabled = ZA_REWRITES.iter().filter(|(_, it)| !self.book.allows(*it));
        Choices { disabled: disabled.map(|(rewrite, _)| *rewrite).collect(), ..Choices::default() }
    }

    /// Runs a step, and adds the rewrites that it took to `hits`.
    fn logged(&self, mut choices: Choices, hits: &mut Vec<Reason>, step: impl FnOnce(&mut Choices) -> Note) -> Note {
        let note = step(&mut choices);
        for fired in choices.fired {
            let named = ZA_REWRITES.iter().filter(|(rewrite, _)| *rewrite == fired);
            hits.extend(named.map(|(_, procedure)| self.book.reason(*procedure)));
        }
        note
    }
}
