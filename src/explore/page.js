"use strict";
// Text from the input reaches the document only as text nodes and attribute values.

const report = JSON.parse(document.getElementById("report").textContent);
const byId = (id) => document.getElementById(id);
const number = (value) => String(Math.round(value * 10) / 10);
const saved = (saving) => html("span", "saving", saving > 0 ? `−${number(saving)}` : "");
const definedBy = (line) => {
  const names = /^\s*%[^=]*=/.exec(line ?? "")?.[0].match(/%[\w.$-]+/g) ?? [];
  return names.find((name) => name === selected) ?? names.find((name) => values.has(name)) ?? names[0];
};
const ROW_HEIGHT = 20;
let current, values, selected;

function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function button(onclick, ...children) {
  return Object.assign(html("button", "", ...children), { onclick });
}

// Only the rows in view exist, so a function of any length scrolls smoothly.
function drawRows() {
  const first = Math.max(0, Math.floor(byId("listing").scrollTop / ROW_HEIGHT) - 10);
  const cell = (line, change) => {
    const name = definedBy(line);
    const marks = [line !== null && change, values.has(name) && "rich", name && name === selected && "current"];
    const span = html("span", marks.filter(Boolean).join(" "), line ?? "");
    return Object.assign(span, { title: line ?? "", onclick: () => line && showValue(name, line) });
  };
  const rows = current.listing.slice(first, first + innerHeight / ROW_HEIGHT + 20).map(([before, after = before]) =>
    html("div", "row", cell(before, before !== after && "removed"), cell(after, before !== after && "added")));
  Object.assign(byId("rows").style, { height: `${current.listing.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` });
  byId("rows").replaceChildren(...rows);
}

function growthChart(growth) {
  const most = Math.max(1, ...growth.map((round) => round.nodes));
  const step = Math.min(26, 200 / growth.length);
  const bars = growth.flatMap((round, index) => ["nodes", "classes"].map((kind) => {
    const height = 58 * round[kind] / most;
    const title = svg("title", {}, `${index ? `iteration ${index}` : "at the start"}: ${round.nodes} nodes, ${round.classes} classes`);
    return svg("rect", { class: kind, x: index * step, y: 72 - height, width: step * 0.8, height }, title);
  }));
  const range = `${growth[0].nodes} to ${growth.at(-1).nodes} nodes`;
  return svg("svg", { width: 200, height: 86 }, ...bars,
    svg("text", { y: 9 }, range), svg("text", { y: 84 }, "Nodes and classes (dark) by iteration"));
}

// Classes lie in rows by their distance from the root, each a column of its nodes.
function drawGraph(classes) {
  const targets = (it) => [...it.refinements.map((edge) => edge.class), ...it.nodes.flatMap((node) => node.operands)];
  const order = [], seen = new Set();
  (function visit(index) {
    if (seen.has(index)) return;
    seen.add(index);
    targets(classes[index]).forEach(visit);
    order.unshift(index);
  })(0);
  const depth = classes.map(() => 0), rows = [];
  order.forEach((index, position) => {
    const below = targets(classes[index]).filter((target) => order.indexOf(target) > position);
    for (const target of below) depth[target] = Math.max(depth[target], depth[index] + 1);
    (rows[depth[index]] ??= []).push(index);
  });
  const nodeWidth = (node) => 6.7 * node.label.length + 14;
  const sum = (list) => list.reduce((a, b) => a + b, 0);
  const widthOf = (it) => Math.max(sum(it.nodes.map((node) => nodeWidth(node) + 6)) + 6, 6.1 * it.label.length + 12);
  const rowWidth = (row) => sum(row.map((index) => widthOf(classes[index]) + 12));
  const width = Math.max(...rows.map(rowWidth)) + 12, boxes = [];
  rows.forEach((row, level) => row.reduce((x, index) => {
    boxes[index] = { x, y: 10 + 70 * level, width: widthOf(classes[index]) };
    return x + boxes[index].width + 12;
  }, (width - rowWidth(row) + 12) / 2));
  const edges = [], shapes = [];
  const edge = (x, y, target, kind, title) => {
    const [toX, toY] = [boxes[target].x + boxes[target].width / 2, boxes[target].y];
    edges.push(svg("path", { class: kind, d: `M${x} ${y}C${x} ${y + 22} ${toX} ${toY - 22} ${toX} ${toY}` }, svg("title", {}, title)));
  };
  for (const index of order) {
    const { label, nodes, refinements } = classes[index], box = boxes[index], inner = [];
    shapes.push(svg("rect", { class: "class", ...box, height: 42, rx: 7 }));
    nodes.reduce((x, node) => {
      const width = nodeWidth(node), kind = ["chosen", "input", "illegal"].filter((mark) => node[mark]).join(" ");
      inner.push(svg("g", {}, svg("title", {}, node.illegal ?? node.label),
        svg("rect", { class: `node ${kind}`, x, y: box.y + 17, width, height: 20, rx: 4 }),
        svg("text", { x: x + 7, y: box.y + 31 }, node.label)));
      node.operands.forEach((to, slot) => edge(x + width * (slot + 1) / (node.operands.length + 1), box.y + 37, to, kind, ""));
      return x + width + 6;
    }, box.x + 6);
    refinements.forEach((to) => edge(box.x + box.width - 4, box.y + 42, to.class, "refinement", to.rule));
    shapes.push(svg("text", { class: "label", x: box.x + 6, y: box.y + 12 }, label), ...inner);
  }
  const height = 70 * rows.length - 6, scale = Math.min(1, Math.max(0.7, (byId("value").clientWidth - 48) / width));
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale }, ...edges, ...shapes);
  return Object.assign(html("div", "", picture), { id: "graph" });
}

function formCard(title, form, kind) {
  const note = [form.illegal ?? `cost ${number(form.cost)}`, form.rule && `by ${form.rule}`].filter(Boolean).join(", ");
  return html("div", `form ${form.illegal ? "illegal" : kind}`, html("b", "", title), " ", html("small", "", note),
    html("pre", "", form.mir.join("\n")));
}

function proofStep(step) {
  const [kind, sign] = step.refines ? ["refinement", "⇒"] : ["equality", "="];
  const summary = html("summary", "", html("b", "", `${sign}  ${step.rule} `), html("small", "", step.reversed ? `${kind}, reversed` : kind),
    html("pre", "", `${step.from}  ${sign}  ${step.to}`));
  return html("li", kind, html("details", "", summary, html("pre", "", report.rules[step.rule] ?? "Built into gmir.")));
}

function showValue(name, line) {
  const value = values.get(selected = name);
  drawRows();
  if (!value) {
    const note = line ? "No rule gives this instruction another form." : "Click a line to see its alternatives.";
    return byId("value").replaceChildren(html("pre", "", line?.trim() ?? ""), html("p", "", note));
  }
  const proof = value.chain.length ? [html("h2", "", "Proof"), html("ol", "", ...value.chain.map(proofStep))] : [];
  const notes = [
    value.pattern,
    name !== value.name && `${name} is part of its input form.`,
    value.weight > 1 && `In a loop: costs count ${value.weight} times.`,
    value.saving < 0 && "This form pays only with the instructions that it shares with other values.",
  ];
  const others = value.others.map((form) => formCard(form.illegal ? "Illegal" : "Other", form, ""));
  byId("value").replaceChildren(html("h1", "", `${value.name} `, saved(value.saving)), ...notes.filter(Boolean).map((note) => html("p", "", note)),
    formCard(value.best ? "Input" : "Input, and best", value.input, value.best ? "" : "best"),
    value.best ? formCard("Best", value.best, "best") : "",
    html("h2", "", "E-graph"), drawGraph(value.graph),
    html("small", "", "Dashed boxes are classes. Green: chosen. Red: input. Dashed border: illegal. Purple edge: refinement."),
    ...proof, ...(others.length ? [html("h2", "", "Forms that lost"), ...others] : []));
}

function reveal(name) {
  selected = name;
  const row = current.listing.findIndex(([before]) => definedBy(before) === name);
  byId("listing").scrollTop = row * ROW_HEIGHT - byId("listing").clientHeight / 2;
  showValue(name);
}

function showFunction(chosen) {
  current?.button.classList.remove("current");
  (current = chosen).button.classList.add("current");
  values = new Map(current.values.flatMap((value) => [value.name, ...value.replaces].map((name) => [name, value])));
  const improved = current.values.filter((value) => value.best && (value.saving > 0 || value.input.illegal));
  byId("name").textContent = current.name;
  byId("status").textContent = current.status;
  byId("growth").replaceChildren(current.growth.length ? growthChart(current.growth) : "");
  byId("findings").replaceChildren(...improved.slice(0, 200).map((it) => button(() => reveal(it.name), `${it.name} `, saved(it.saving))));
  byId("listing").scrollTop = 0;
  drawRows();
  improved.length ? reveal(improved[0].name) : showValue();
}

document.title = `${report.file}: gmir explore`;
byId("summary").textContent = `${report.file} · ${report.target} · ${report.summary}`;
for (const it of report.functions) {
  it.button = Object.assign(button(() => showFunction(it), html("span", "", it.name), saved(it.saving)), { title: it.name });
  byId("functions").append(it.button);
}
byId("filter").oninput = ({ target }) => report.functions.forEach((it) => it.button.hidden = !it.name.includes(target.value));
if (report.functions.length) {
  byId("listing").onscroll = onresize = drawRows;
  showFunction(report.functions[0]);
}
