//! Runs one block, before or after legalization, on a small memory.

use gmir_ir::semantics::{Concrete, Lane, Term, Value, evaluate};
use gmir_ir::{Function, Llt, Module, Op, Operand};
use gmir_legalizer::{Machine, Request, illegal, legalize};

/// A byte is `None` if it is poison.
pub type Memory = Vec<Option<u8>>;

/// Where stack objects lie.
pub const STACK: usize = 3072;
pub const MEMORY: usize = 4096;

pub struct Block {
    function: Function,
    /// The type in memory of each instruction that has one.
    stored: Vec<Option<Llt>>,
}

impl Block {
    fn new(function: Function) -> Block {
        Block { stored: function.insts().map(|inst| Some(function.access(inst)?.ty)).collect(), function }
    }
}

/// A function with this body, as it is and legalized. `target` is a triple, a CPU and features.
pub fn both(body: &str, target: [&str; 3]) -> Result<[Block; 2], String> {
    let text = format!("---\nname: f\nbody: |\n  bb.0:\n{body}");
    let module = Module::new(&text).unwrap();
    let [triple, cpu, features] = target.map(|word| Some(word.to_owned()));
    let machine = Machine::resolve(&Request { triple, cpu, features, dialect: None }, &module)?;
    let before = module.function(0, machine.layout()).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let (target, mut after) = (machine.target(&module, &before)?, before.clone());
    legalize(&mut after, &target, &module).map_err(|error| error.message)?;
    match illegal(&after, &target).pop() {
        Some(error) => Err(error.message),
        None => Ok([before, after].map(Block::new)),
    }
}

/// Says whether any value was poison; `None` if some instruction has no meaning, such as a call.
pub fn run(Block { function, stored }: &Block, domain: &Concrete, memory: &mut Memory) -> Option<bool> {
    let mut values: Vec<Option<Value<'_, Concrete>>> = vec![None; function.vregs.len()];
    for (inst, stored) in function.insts().zip(stored) {
        let types = function.types_of(inst.results());
        let operand = |operand: &Operand| match *operand {
            Operand::Reg(reg) => values[reg.index()].clone(),
            Operand::Imm(value) => Value::immediate(domain, value),
            Operand::Mask(mask) => Some(Value::mask(domain, function.mask(mask))),
            _ => inst.literal().map(|bits| Value::constant(domain, types[0], bits)),
        };
        let results = match inst.op() {
            Op::FrameIndex => vec![Value::constant(domain, types[0], STACK as u128)],
            Op::Constant | Op::FConstant => vec![operand(&inst.operands()[0])?],
            op => {
                let operands = inst.operands().iter().map(operand).collect::<Option<Vec<_>>>()?;
                if !(Op::Load..=Op::Store).contains(&op) {
                    evaluate(domain, op, inst.flags(), &types, &operands)?.into_vec()
                } else {
                    let (stored, address) = ((*stored)?, operands.last()?.lanes[0]);
                    assert_eq!(address.poison.known(), Some(0), "an address is poison");
                    let place = &mut memory[address.bits.known()? as usize..][..stored.size().div_ceil(8) as usize];
                    if op == Op::Store {
                        store(&operands[0], stored, place);
                        continue;
                    }
                    vec![load(domain, op, types[0], stored, place)?]
                }
            }
        };
        inst.defs().zip(results).for_each(|(def, value)| values[def.index()] = Some(value));
    }
    Some(values.iter().flatten().flat_map(|value| &value.lanes).any(|lane| lane.poison.known() != Some(0)))
}

fn store(value: &Value<'_, Concrete>, stored: Llt, place: &mut [Option<u8>]) {
    for (byte, low) in place.iter_mut().zip((0..).step_by(8)) {
        let field = Value::field(&value.lanes, low, 8.min(stored.size() - low));
        *byte = field.bits.known().filter(|_| field.poison.known() == Some(0)).map(|bits| bits as u8);
    }
}

fn load<'d>(domain: &'d Concrete, op: Op, ty: Llt, stored: Llt, place: &[Option<u8>]) -> Option<Value<'d, Concrete>> {
    let lane =
        |byte: &Option<u8>| byte.map_or(Lane::poison(domain, 8), |byte| Term::constant(domain, 8, byte.into()).into());
    let bytes: Vec<_> = place.iter().map(lane).collect();
    let extend = match op {
        _ if stored.size() == ty.size() => return Some(Value::repack(ty, &bytes, 0)),
        Op::SExtLoad => Op::SExt,
        Op::ZExtLoad => Op::ZExt,
        _ => Op::AnyExt,
    };
    evaluate(domain, extend, Default::default(), &[ty], &[Value::repack(stored, &bytes, 0)])?.pop()
}
