//! Rewrites generic MIR on an e-graph and extracts the cheapest code that llc can select.
//!
//! ```
//! use gmir_combiner::{Book, Combiner, Effort};
//! use gmir_ir::Module;
//! use gmir_legalizer::{Machine, Request};
//!
//! let module = Module::new(
//!     "name: weave
//! legalized: true
//! body: |
//!   bb.0:
//!     %0:_(<4 x s32>) = COPY $q0
//!     %1:_(<4 x s32>) = COPY $q1
//!     %2:_(<4 x s32>) = G_SHUFFLE_VECTOR %0, %1, shufflemask(0, 4, undef, 5)
//!     $q0 = COPY %2
//! ",
//! )?;
//! let machine = Machine::resolve(&Request { triple: Some("aarch64".into()), ..Request::default() }, &module)?;
//! let mut functions = module.functions(machine.layout())?;
//! let target = machine.target(&module, &functions[0])?;
//!
//! Combiner::new(Book::builtin(), Effort::Fast).combine(&mut functions[0], &target)?;
//! assert!(module.write(&functions).contains("%2:_(<4 x s32>) = G_ZIP1 %0, %1"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aarch64;
mod amdgpu;
mod book;
mod build;
mod builtin;
mod compiled;
mod cost;
mod demanded;
pub mod explore;
mod extract;
pub mod facts;
mod fold;
mod graph;
mod groups;
mod handback;
mod instance;
mod lanes;
mod left;
mod matcher;
mod node;
mod place;
mod regions;
mod rewrite;
mod saturate;
mod skeleton;
mod sme;
mod uses;
mod values;

pub use book::{Book, Procedure, all_procedures};
pub use compiled::files::rule_files;
pub use graph::Reason;
pub use handback::lost_state;

use cost::{Model, Verdicts};
use explore::{Detail, Exploration, Limits, Outcome};
use extract::{Extractor, Selection};
use gmir_ir::semantics::Concrete;
use gmir_ir::{Cfg, Error, Flags, Function};
use gmir_legalizer::Target;
use graph::Graph;
use matcher::Matcher;
use place::Placement;
use rewrite::{Log, Rewriter};
use std::sync::{Arc, Mutex, PoisonError};
use uses::Uses;
use values::Values;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// Rewrites each node once, as it is inserted.
    #[default]
    Fast,
    /// Goes on to a fixed point, or to a limit on work.
    Saturate,
}

/// A rule book, compiled for each target as that turns up. Threads can share it.
pub struct Combiner {
    pub book: Book,
    /// For the saturating effort.
    pub limits: Limits,
    /// A function of more instructions is rewritten in parts, each on a graph of its own.
    pub region_size: usize,
    effort: Effort,
    tables: Mutex<Vec<(Target, Arc<Tables>)>>,
}

/// What is worked out once for each target.
struct Tables {
    model: Model,
    matcher: Matcher,
    verdicts: Verdicts,
}

/// What a caller wants to know besides the rewritten function.
enum Report<'r> {
    Nothing,
    Cost(&'r mut u64),
    Alternatives(&'r mut Exploration, Detail),
}

/// Whether the combiner works on this function. One with register banks, or not in SSA form, passes through.
pub fn is_combinable(function: &Function) -> bool {
    function.is_ssa
        && !function.blocks.is_empty()
        && !["regBankSelected", "selected", "failedISel"].iter().any(|key| function.flag(key))
}

impl Combiner {
    pub fn new(book: Book, effort: Effort) -> Combiner {
        Combiner { book, limits: Limits::default(), region_size: regions::SIZE, effort, tables: Mutex::new(Vec::new()) }
    }

    fn tables(&self, target: &Target) -> Arc<Tables> {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let index = tables.iter().position(|(known, _)| known == target).unwrap_or_else(|| {
            let (model, matcher) = (Model::of(target), Matcher::new(&self.book, target, self.effort));
            tables.push((target.clone(), Arc::new(Tables { model, matcher, verdicts: Verdicts::new() })));
            tables.len() - 1
        });
        Arc::clone(&tables[index].1)
    }

    /// Rewrites a legal function, and returns the rules that fired, once for each time. After an error the function
    /// is in no state to be written.
    pub fn combine(&self, function: &mut Function, target: &Target) -> Result<Vec<Reason>, Error> {
        self.run(function, target, Report::Nothing)
    }

    /// Rewrites a function as [`Combiner::combine`] does, and predicts how many instructions llc will select for its
    /// pure values. One in a loop counts several times.
    pub fn predict(&self, function: &mut Function, target: &Target) -> Result<f64, Error> {
        let mut cost = 0;
        self.run(function, target, Report::Cost(&mut cost))?;
        Ok(cost as f64 / f64::from(cost::ONE))
    }

    /// Rewrites a function as [`Combiner::combine`] does, and describes the alternatives that it had.
    pub fn explore(&self, function: &mut Function, target: &Target, detail: Detail) -> Result<Exploration, Error> {
        let mut found = Exploration::default();
        let hits = self.run(function, target, Report::Alternatives(&mut found, detail))?;
        found.note_other_combines(&self.book, &hits);
        Ok(found)
    }

    /// Saturates a graph if the effort asks for that, and extracts from it.
    fn choose(
        &self,
        rewriter: &mut Rewriter<'_>,
        function: &Function,
        cfg: &Cfg,
        values: &Values,
        report: &mut Report<'_>,
    ) -> Selection {
        let roots = values.roots();
        let mut extractor = Extractor::new(&rewriter.graph, cfg, &roots, &[]);
        extractor.optimize();
        let mut progress = Default::default();
        if self.effort == Effort::Saturate {
            let start = saturate::Start::new(&rewriter.graph, &{ extractor });
            progress = saturate::saturate(rewriter, cfg, &self.limits);
            extractor = start.improve(&rewriter.graph, cfg, &roots);
        }
        let (graph, selection) = (&rewriter.graph, extractor.finish());
        if let Report::Cost(cost) = report {
            **cost += extractor.total();
        } else if let (Report::Alternatives(found, detail), Some(steps)) = (report, rewriter.steps.as_deref()) {
            let (order, extractor, selection) = (&cfg.dominator_order(), &extractor, &selection);
            **found = Outcome { function, order, values, graph, extractor, selection, steps, book: &self.book }
                .describe(progress, *detail);
        }
        selection
    }

    fn run(&self, function: &mut Function, target: &Target, mut report: Report<'_>) -> Result<Vec<Reason>, Error> {
        let mut log = Log { book: &self.book, hits: Vec::with_capacity(function.vregs.len() / 4) };
        if !is_combinable(function) {
            return Ok(log.hits);
        }
        let (cfg, tables) = (Cfg::new(function), self.tables(target));
        let order = cfg.dominator_order();
        let mut uses = Uses::new(function, &cfg);
        let mut has_changed = tables.model == Model::Amdgpu && amdgpu::prepare(function, &uses, &mut log);
        if has_changed {
            uses = Uses::new(function, &cfg);
        }
        has_changed |= skeleton::before(function, &mut uses, &cfg, target, tables.model, &mut log);
        if tables.model == Model::Amdgpu {
            amdgpu::mark_rotations(function, &mut uses);
        }

        let domain = Concrete { mode: target.mode, ..Concrete::default() };
        // A report speaks of one graph.
        let is_reported = matches!(report, Report::Alternatives(..));
        let regions = regions::cut(function, &order, if is_reported { usize::MAX } else { self.region_size.max(1) });
        let (mut values, mut placement) = (Values::new(function, &cfg, &regions), Placement::new(function));
        for (number, region) in regions.iter().enumerate() {
            let graph = Graph::new(target, &cfg, &tables, 2 * values.len().min(self.region_size) + 16);
            let mut rewriter = Rewriter::new(graph, log, &tables.matcher, &domain, function.layout);
            rewriter.steps = is_reported.then(Vec::new);
            build::build(&mut rewriter, function, &cfg, region, &uses, &mut values)?;
            let selection = self.choose(&mut rewriter, function, &cfg, &values, &mut report);
            placement.place(function, &rewriter.graph, &cfg, region, &values, selection)?;
            if number + 1 < regions.len() {
                values.leave(&rewriter.graph);
            }
            log = rewriter.log;
        }
        drop((uses, values));
        has_changed |= placement.finish(function, &cfg);

        if tables.model != Model::Amdgpu {
            has_changed |= skeleton::after(function, &cfg, target, tables.model, &mut log);
        } else {
            has_changed |= amdgpu::finish(function, target) | function.remove_dead_code();
        }
        // A rewrite may have made these promises untrue, and LLVM hands over some that never held.
        for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|_| has_changed) {
            inst.clear_flags(Flags::POISON | Flags::LIVENESS);
        }
        Ok(log.hits)
    }
}
