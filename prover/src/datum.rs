//! Concrete values, as reports show them.

use gmir_ir::Llt;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datum {
    pub ty: Llt,
    /// `None` is poison.
    pub lanes: Vec<Option<u128>>,
}

impl Datum {
    /// All lanes together, if none is poison and they fit.
    pub fn bits(&self) -> Option<u128> {
        (self.ty.size() <= 128).then_some(())?;
        self.lanes.iter().rev().try_fold(0u128, |high, lane| Some(high.unbounded_shl(self.ty.bits()) | (*lane)?))
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lane = |lane: &Option<u128>| lane.map_or("poison".into(), |bits| format!("{bits:#x}"));
        let lanes = self.lanes.iter().map(lane).collect::<Vec<_>>().join(", ");
        if self.ty.is_vector() { write!(f, "{} <{lanes}>", self.ty) } else { write!(f, "{} {lanes}", self.ty) }
    }
}
