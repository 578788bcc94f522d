//! The two register banks between which regbankselect moves scalars.

use gmir_ir::Cfg;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bank {
    General,
    Float,
}

impl Bank {
    pub fn name(self) -> &'static str {
        if self == Bank::General { "gpr" } else { "fpr" }
    }

    /// The bank of a physical register, with its `$`, or of a register class.
    pub fn of(name: &str) -> Option<Bank> {
        match name.as_bytes() {
            [b'$', b'w' | b'x', ..] | [b'g', b'p', b'r', ..] => Some(Bank::General),
            [b'$', b'b' | b'h' | b's' | b'd' | b'q' | b'z', b'0'..=b'9', ..] | [b'f' | b'z', b'p', b'r', ..] => {
                Some(Bank::Float)
            }
            _ => None,
        }
    }
}

/// How often a move in this block is taken to run.
pub fn frequency(cfg: &Cfg, block: u32) -> u32 {
    1 << (2 * cfg.loop_depth[block as usize].min(6))
}
