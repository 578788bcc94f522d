//! The saturating effort: the same rules again on every node, until nothing is new or the work runs out.

use crate::node::id;
use crate::rewrite::Rewriter;

pub(crate) const RULE_FILES: &[(&str, &str)] = &[];

const MAX_ITERATIONS: usize = 8;

pub(crate) fn saturate(rewriter: &mut Rewriter<'_>) {
    let limit = 1000 + 8 * rewriter.graph.size();
    for _ in 0..MAX_ITERATIONS {
        let hits = rewriter.log.hits.len();
        for node in (0..rewriter.graph.size() as u32).map(id) {
            let home = rewriter.graph.home(node);
            if home.position > 0 && rewriter.graph.entry(node).forward == node && rewriter.graph.size() < limit {
                rewriter.move_to(home);
                rewriter.rewrite(node, false);
            }
        }
        if rewriter.log.hits.len() == hits {
            break;
        }
    }
}
