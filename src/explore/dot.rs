//! The e-graphs of values, for Graphviz.

use super::Report;
use gmir_combiner::explore::Value;
use std::fmt::{self, Display, Formatter};

/// One cluster for each value that passes the test.
pub struct Dot<'a, F>(pub &'a Report, pub F);

fn quoted(text: &str) -> String {
    format!("\"{}\"", super::terminal::plain(text).replace('\\', "\\\\").replace('"', "\\\""))
}

impl<F: Fn(&Value) -> bool> Display for Dot<'_, F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "digraph egraph {{\n  compound=true\n  node [shape=box, style=filled, fillcolor=white, fontname=monospace]"
        )?;
        let values = self
            .0
            .functions
            .iter()
            .flat_map(|function| function.found.values.iter().map(move |value| (function, value)));
        for (v, (function, value)) in values.filter(|(_, value)| self.1(value)).enumerate() {
            writeln!(
                f,
                "  subgraph cluster_{v} {{\n    label={}",
                quoted(&format!("{} {}", function.name, value.name))
            )?;
            let mut edges = Vec::new();
            for (c, class) in value.graph.iter().enumerate() {
                writeln!(
                    f,
                    "    subgraph cluster_{v}_{c} {{\n      label={}; style=\"dashed,rounded\"",
                    quoted(&class.label)
                )?;
                // An edge goes to a class's first node, and is cut off at the class's border.
                let to = |target: usize| {
                    format!(
                        "n{v}_{target}_0 [{}",
                        if target == c { String::new() } else { format!("lhead=cluster_{v}_{target} ") }
                    )
                };
                for (n, node) in class.nodes.iter().enumerate() {
                    let look = match (node.chosen, node.input, &node.illegal) {
                        (true, ..) => " fillcolor=palegreen penwidth=2",
                        (_, true, _) => " fillcolor=mistyrose",
                        (.., Some(_)) => " color=red",
                        _ => "",
                    };
                    writeln!(f, "      n{v}_{c}_{n} [label={}{look}]", quoted(&node.label))?;
                    let colour = if node.chosen { "darkgreen" } else { "gray50" };
                    edges.extend(
                        node.operands.iter().map(|operand| format!("n{v}_{c}_{n} -> {}color={colour}]", to(*operand))),
                    );
                }
                if class.nodes.is_empty() {
                    writeln!(f, "      n{v}_{c}_0 [label=\"...\"]")?;
                }
                for edge in &class.refinements {
                    let look = format!("ltail=cluster_{v}_{c} style=dashed color=purple label={}", quoted(&edge.rule));
                    edges.push(format!("n{v}_{c}_0 -> {}{look}]", to(edge.class)));
                }
                writeln!(f, "    }}")?;
            }
            edges.iter().try_for_each(|edge| writeln!(f, "    {edge}"))?;
            writeln!(f, "  }}")?;
        }
        writeln!(f, "}}")
    }
}
