const ROWS_AT_ONCE = 100;
// A column with more values than this is searched, and gets no menu.
const MOST_CHOICES = 200;
const SHORT_TEXT = 20;

const { names, rows, usersColumns } = JSON.parse(document.getElementById("data").textContent);
const calls = rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
const [form, count, more] = ["controls", "count", "more"].map((id) => document.getElementById(id));
const [search, least, sort] = ["search", "least", "sort"].map((name) => form.elements[name]);
const body = document.querySelector("tbody");
// Digits count as numbers, so that "call-9" comes before "call-10".
const collator = new Intl.Collator(undefined, { numeric: true });

const isEmpty = (value) => (value ?? "") === "";
const clock = (time) => new Date(1000 * time).toISOString().slice(11, 19).replace(/^(00:)?0?/, "");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The columns. Each shows its value as it is, unless it has a `draw`.

function drawFile(call) {
  const flaws = [call.status === "ok" ? "" : call.status, call.problem].filter(Boolean);
  const note = element("small", { className: "soft" }, flaws.join(": "));
  if (!call.page) return [call.file, note];
  const page = call.page.split("/").map(encodeURIComponent).join("/");
  const moment = call.moment_start === null ? "" : `#t=${call.moment_start}`;
  return [element("a", { href: page + moment }, call.file), note];
}

function drawScore(call) {
  return [call.score.toFixed(2), element("i", { style: `--score: ${100 * call.score}%` })];
}

const drawMoment = (call) => [`${call.moment_label} at ${clock(call.moment_start)}`];

const columns = [
  { name: "rank", title: "Rank" },
  { name: "file", title: "Call", draw: drawFile },
  { name: "score", title: "Score", draw: drawScore, highFirst: true },
  { name: "party", title: "Party", menu: true },
  { name: "moment_label", title: "Strongest moment", draw: drawMoment, menu: true },
  ...(names.includes("words") ? [{ name: "words", title: "Words" }] : []),
  { name: "ending", title: "Ending", menu: true },
  { name: "seconds", title: "Length", draw: (call) => [clock(call.seconds)], highFirst: true },
  ...usersColumns.map((name) => ({ name, title: name, menu: true, isUsers: true })),
];
// The status shows under a call's name, and so has a menu but no column.
const menus = [...columns.filter(({ menu }) => menu), { name: "status", title: "Status" }];

function drawCell(call, column) {
  const value = call[column.name];
  const content = isEmpty(value) ? [] : (column.draw?.(call) ?? [value]);
  const usersClass = String(value).length <= SHORT_TEXT ? "short" : "";
  const cell = element("td", { className: column.isUsers ? usersClass : column.name }, ...content);
  cell.dataset.title = column.title;
  return cell;
}

// Filtering and sorting. The form holds the whole state, and the address keeps it for Back.

function addMenu(column, index) {
  const values = new Set(calls.map((call) => String(call[column.name] ?? "")));
  values.delete("");
  if (values.size < 2 || values.size > MOST_CHOICES) return;
  const options = [...values].sort(collator.compare).map((value) => new Option(value, value));
  column.filter = element("select", { name: `menu${index}` }, new Option("all", ""), ...options);
  sort.parentElement.before(element("label", {}, column.title, column.filter));
}

function addHeading(column, index) {
  const [up, down] = [`${index}-up`, `${index}-down`];
  sort.append(new Option(`${column.title} ↑`, up), new Option(`${column.title} ↓`, down));
  const [first, second] = column.highFirst ? [down, up] : [up, down];
  const button = element("button", { type: "button" }, column.title);
  button.addEventListener("click", () => {
    sort.value = sort.value === first ? second : first;
    update();
  });
  column.heading = element("th", { scope: "col" }, button);
  document.querySelector("thead tr").append(column.heading);
}

function passes(call) {
  const cells = [call.status, call.problem, ...columns.map(({ name }) => call[name])];
  const text = cells.join(" ").toLowerCase();
  return (
    search.value.toLowerCase().split(" ").every((word) => text.includes(word)) &&
    (call.score ?? 0) >= Number(least.value) &&
    menus.every(({ name, filter }) => !filter?.value || filter.value === String(call[name]))
  );
}

/** A comparison of calls by one column, with empty cells last in either direction. */
function byColumn(name, sign) {
  const numeric = calls.every((call) => !Number.isNaN(Number(call[name])));
  const compare = numeric ? (a, b) => a - b : collator.compare;
  return ({ [name]: a }, { [name]: b }) => isEmpty(a) - isEmpty(b) || sign * compare(a, b);
}

let listed = [];

function showMore() {
  const next = listed.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE);
  for (const call of next) {
    body.append(element("tr", {}, ...columns.map((column) => drawCell(call, column))));
  }
  more.hidden = body.rows.length === listed.length;
  const state = new URLSearchParams(new FormData(form));
  history.replaceState({ shown: body.rows.length }, "", `#${state}`);
}

function update() {
  const [index, direction] = sort.value.split("-");
  for (const { heading } of columns) heading.removeAttribute("aria-sort");
  columns[index].heading.setAttribute("aria-sort", direction === "up" ? "ascending" : "descending");
  listed = calls.filter(passes).sort(byColumn(columns[index].name, direction === "up" ? 1 : -1));
  count.textContent = `${listed.length} of ${calls.length} call${calls.length === 1 ? "" : "s"}`;
  body.replaceChildren();
  showMore();
}

function restore() {
  const shown = history.state?.shown ?? 0;
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    const control = form.elements.namedItem(name);
    if (control) control.value = value;
    if (control?.selectedIndex === -1) control.selectedIndex = 0;
  }
  update();
  while (!more.hidden && body.rows.length < shown) showMore();
}

columns.forEach(addHeading);
menus.forEach(addMenu);
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
restore();
