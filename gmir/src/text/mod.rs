//! Reading and writing MIR files without losing anything.

mod body;
mod cursor;
mod document;
mod embedded;
mod instruction;
mod literal;
mod module;
mod scan;
mod usual;
mod validate;
mod write;

pub(crate) use cursor::{Cursor, split_operands};
pub(crate) use document::Document;
pub use embedded::{Definition, EmbeddedIr};
pub(crate) use literal::float_bits;
pub use module::Module;
