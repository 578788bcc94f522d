//! LLVM's generic machine IR: types, the opcode table, functions, text, semantics and the rule language.
//!
//! ```
//! use gmir_ir::{Layout, Llt, Module, Op};
//!
//! let text = "\
//! ---
//! name: twice
//! body: |
//!   bb.0:
//!     %0:_(s32) = COPY $w0
//!     %1:_(s32) = G_ADD %0, %0
//!     $w0 = COPY %1
//! ...
//! ";
//! let module = Module::new(text)?;
//! let mut functions = module.functions(Layout::AArch64)?;
//! assert_eq!(module.write(&functions), text);
//!
//! let function = &mut functions[0];
//! assert_eq!(function.ty(function.blocks[0].insts[1].def(0)), Llt::S32);
//! function.blocks[0].insts[1].set_op(Op::Mul);
//! assert_eq!(module.write(&functions), text.replace("G_ADD", "G_MUL"));
//! # Ok::<(), gmir_ir::Error>(())
//! ```

mod cfg;
mod dead_code;
mod error;
mod flags;
mod function;
mod inst;
mod llt;
mod memory;
pub mod opcode;
pub mod rules;
pub mod semantics;
mod splice;
mod text;

pub use cfg::Cfg;
pub use dead_code::Census;
pub use error::{Error, line_number};
pub use flags::{Flags, class, predicate};
pub use function::{Block, Dialect, Function, Place, Spelling, Text, VReg, VRegInfo};
pub use inst::{Inst, Operand, Origin};
pub use llt::{Layout, Llt, low_bits, set_bits, signed};
pub use memory::Access;
pub use opcode::{Op, Traits};
pub use text::{Definition, EmbeddedIr, Module};
