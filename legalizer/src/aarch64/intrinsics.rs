//! TEMP
use crate::table::{Query, Verdict};
pub fn verdict(q: &Query<'_>) -> Verdict {
    q.rules().legal()
}
