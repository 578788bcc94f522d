//! Evaluates terms on concrete values.

use super::terms::{Id, Kind, Node, Role, Symbol, Terms, quiet_nan};
use gmir_ir::low_bits;
use gmir_ir::rules::float_literal;
use gmir_ir::semantics::{Bits, Concrete, Domain, FloatOp, Term};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Values for variables, and for applications of unknown functions.
pub type Model = HashMap<Id, u128>;

/// A well-mixed function of two numbers.
pub fn mix(x: u64, y: u64) -> u64 {
    let round = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = round(round(round(x.wrapping_add(1)).wrapping_add(y)));
    x ^ x >> 32
}

/// Bits drawn from `seed`, often those at which arithmetic changes its behaviour.
pub fn edge_value(seed: u64, width: u32) -> u128 {
    const FLOATS: [f64; 10] = [0.0, 1.0, 2.0, 0.5, 1.5, 2.5, 255.5, 2147483648.0, f64::INFINITY, f64::NAN];
    let (pick, random) = (mix(seed, 1), u128::from(mix(seed, 2)) << 64 | u128::from(mix(seed, 3)));
    let (position, sign) = ((pick >> 32) as u32 % width, 1u128 << (width - 1));
    let near = |value: u128| value.wrapping_add([0, 0, 1, u128::MAX][(pick >> 8) as usize % 4]);
    let value = match pick % 12 {
        0 | 1 => near(0),
        2 => near(sign),
        3 => near(1 << position),
        4 => near(u128::MAX << position),
        5 => position.into(),
        6 => random & low_bits(position),
        7 | 8 => float_literal(FLOATS[(pick >> 16) as usize % FLOATS.len()], width)
            .map_or(random, |bits| near(bits) ^ random & sign),
        _ => random,
    };
    value & low_bits(width)
}

/// The value of a node that is no variable. An unknown function is a hash.
pub(super) fn compute(kind: Kind, width: u32, operands: &[Bits]) -> u128 {
    let domain = Concrete::default();
    match (kind, operands) {
        (Kind::Constant(value), _) => value,
        (Kind::Concat, _) => operands.iter().rev().fold(0, |high, piece| high << piece.width | piece.value),
        (Kind::Slice(low), &[x]) => domain.slice(x, low, width).value,
        (Kind::Repeat, &[bit]) => bit.value * low_bits(width),
        (Kind::Binary(op), &[x, y]) => domain.binary(op, x, y).value,
        (Kind::Compare(how), &[x, y]) => domain.compare(how, x, y).value,
        (Kind::Select, &[condition, x, y]) => domain.select(condition, x, y).value,
        (Kind::Float(op), _) => {
            let result = Term { domain: &domain, raw: domain.float(op, width, operands) };
            let is_nan = !matches!(op, FloatOp::ToInt { .. }) && result.is_nan().raw.value == 1;
            if is_nan { quiet_nan(width) } else { result.raw.value }
        }
        _ => {
            let mut hasher = DefaultHasher::new();
            kind.hash(&mut hasher);
            edge_value(operands.iter().fold(hasher.finish(), |seed, x| mix(seed, x.value as u64)), width)
        }
    }
}

/// A byte of memory in one sample. Some samples hold few different bytes, so that loaded words are often special.
pub fn memory_byte(sample: u64, address: u64) -> u8 {
    let random = mix(sample, address);
    match sample % 8 {
        0 => [0, 0xff][(mix(sample, address / 4) % 2) as usize],
        1 => random as u8 % 4 * u8::from(address.is_multiple_of(4)),
        2 => [0, 0xff, 0x80, 0x7f][random as usize % 4],
        3 => random as u8 * u8::from(address.is_multiple_of(8)),
        _ => random as u8,
    }
}

/// The value of `node` in one sample, given those of its operands.
fn sample_node(node: &Node, sample: u64, operands: &[Bits]) -> u128 {
    match node.kind {
        Kind::Variable(Role::Poison, index) => mix(sample, index.into()).is_multiple_of(16).into(),
        // Now and then, variables are equal.
        Kind::Variable(_, index) => {
            let seed = mix(sample, index.into());
            edge_value(if seed.is_multiple_of(5) { sample } else { seed }, node.width)
        }
        Kind::Apply(Symbol::Memory(state)) => {
            memory_byte(sample + 1024 * u64::from(state), operands[0].value as u64).into()
        }
        kind => compute(kind, node.width, operands),
    }
}

/// Some terms, laid out to be evaluated many times.
pub struct Circuit {
    pub ids: Vec<Id>,
    /// Operands are indexes into this list.
    pub nodes: Vec<Node>,
    values: Vec<u128>,
    pub roots: Vec<usize>,
}

impl Circuit {
    pub fn new(terms: &Terms, roots: &[Id]) -> Circuit {
        let ids = terms.cone(roots, |_| false);
        let place: HashMap<Id, u32> = ids.iter().copied().zip(0..).collect();
        let mut nodes: Vec<Node> = ids.iter().map(|id| terms.node(*id)).collect();
        nodes.iter_mut().flat_map(|node| &mut node.operands).for_each(|operand| *operand = Id(place[operand]));
        Circuit { values: vec![0; ids.len()], roots: roots.iter().map(|id| place[id] as usize).collect(), ids, nodes }
    }

    /// `given` may fix the value of a variable or an application; the rest are drawn from `sample`.
    pub fn run(&mut self, sample: u64, mut given: impl FnMut(Id, &Node) -> Option<u128>) {
        for (index, node) in self.nodes.iter().enumerate() {
            let bits = |id: &Id| Bits { value: self.values[id.index()], width: self.nodes[id.index()].width };
            let operands: SmallVec<Bits, 8> = node.operands.iter().map(bits).collect();
            let fixed = if is_open(node.kind) { given(self.ids[index], node) } else { None };
            self.values[index] = fixed.unwrap_or_else(|| sample_node(node, sample, &operands));
        }
    }

    pub fn root(&self, index: usize) -> u128 {
        self.values[self.roots[index]]
    }

    pub fn model(&self) -> Model {
        let open = (0..self.ids.len()).filter(|index| is_open(self.nodes[*index].kind));
        open.map(|index| (self.ids[index], self.values[index])).collect()
    }
}

pub(super) fn is_open(kind: Kind) -> bool {
    matches!(kind, Kind::Variable(..) | Kind::Apply(_))
}

impl Terms {
    /// The values of `roots`. Variables that the model leaves out are zero.
    pub fn evaluate(&self, roots: &[Id], model: &Model) -> Vec<u128> {
        let mut circuit = Circuit::new(self, roots);
        circuit.run(0, |id, node| model.get(&id).copied().or(node.operands.is_empty().then_some(0)));
        (0..roots.len()).map(|index| circuit.root(index)).collect()
    }
}

const SAMPLES: usize = 24;

/// Hashes of what terms evaluate to on a few inputs, with every choice zero. Terms that agree may well be equal.
#[derive(Default)]
pub struct Fingerprints {
    rows: HashMap<Id, [u128; SAMPLES]>,
}

impl Fingerprints {
    pub fn values(&mut self, terms: &Terms, root: Id) -> &[u128; SAMPLES] {
        for id in terms.cone(&[root], |id| self.rows.contains_key(&id)) {
            if self.rows.contains_key(&id) {
                continue;
            }
            let node = terms.node(id);
            let rows: SmallVec<_, 8> = node.operands.iter().map(|id| (&self.rows[id], terms.width(*id))).collect();
            let row = std::array::from_fn(|sample| match node.kind {
                Kind::Variable(Role::Choice | Role::Hole | Role::Poison, _) => 0,
                Kind::Apply(Symbol::Opaque(_)) if node.width == 1 => 0,
                _ => {
                    let operands: SmallVec<Bits, 8> =
                        rows.iter().map(|(row, width)| Bits { value: row[sample], width: *width }).collect();
                    sample_node(&node, sample as u64, &operands)
                }
            });
            drop(rows);
            self.rows.insert(id, row);
        }
        &self.rows[&root]
    }

    pub fn of(&mut self, terms: &Terms, root: Id) -> u64 {
        let hash = |hash: u64, value: &u128| mix(hash ^ (value >> 64) as u64, *value as u64);
        self.values(terms, root).iter().fold(terms.width(root).into(), hash)
    }
}
