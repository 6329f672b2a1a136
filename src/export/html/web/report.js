// The report as src/export/html writes it, and what the other scripts share. They are joined into one, in the order of
// document.c. Text from a binary only ever becomes a text node or an attribute's value.
"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const isDiff = report.command === "diff";
// The group of a diff's changes that are only noise. A diff's rows come in the order of their rank.
const FOLDED = 4;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const numberFormat = new Intl.NumberFormat("en");
const counted = (count, one, many = one + "s") => `${numberFormat.format(count)} ${count === 1 ? one : many}`;
// Rounded down, so that 100% means all.
const percentage = (share) => `${Math.floor(share * 100 + 1e-4)}%`;
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

// A view is one table. Each of its rows is a function on the left (known, or old), on the right, or on both sides.
function rowsOf(view) {
  const place = ([file, number, address, size, member]) => ({
    file: report.files[file], number, address, size, member,
  });
  view.parsed ??= view.rows.map(([group, name, left, right, confidence, similarity, code], index) => {
    const row = { index, group, name, confidence, similarity, code, left: left && place(left) };
    row.right = right && place(right);
    row.own = row.right ?? row.left;
    return row;
  });
  return view.parsed;
}

const nameOf = (row) => row.name ?? `sub_${row.own.address.slice(2)}`;
const linkTo = (view, row) => `#${report.views.indexOf(view)}${row === undefined ? "" : "." + row}`;

// Group 0 is what needs no attention: the unnamed functions, or the unchanged. The largest libraries get the palette.
const PALETTE = ["#3f7fe0", "#ee8a1f", "#27a376", "#d8506b", "#8e67d6", "#25aec8", "#c9ab17", "#dc74bd", "#7fa936",
                 "#a9714b"];
const colours = report.groups.map((label) => `var(--${label})`);
if (!isDiff) {
  const sizes = report.groups.map(() => 0);
  for (const view of report.views) for (const [group] of view.rows) sizes[group]++;
  const bySize = [...sizes.keys()].slice(1).sort((a, b) => sizes[b] - sizes[a]);
  bySize.forEach((group, rank) => (colours[group] = PALETTE[rank] ?? `hsl(${(rank * 137.5) % 360} 45% 56%)`));
}
colours[0] = "var(--rest)";

function swatch(group) {
  const made = element("span", "swatch");
  made.style.background = colours[group];
  return made;
}
