// Joins the parts: the selected segment, the keys, the address and the save buttons.

const review = new Review();
const { segments } = review;
const chart = new Chart(segments, { onSegment: playSegment, onTime: playFrom });
const player = new Player(followPlayhead);
const moments = new Moments(segments, { onSegment: playSegment, onFilter: draw });
const editor = new Editor({ onCorrect: correct, onUndo: undo });
let selected;

function draw() {
  const parties = review.parties();
  const listed = new Set(moments.listed);
  chart.draw(parties, selected, (segment) => listed.has(segment));
  moments.draw(parties, selected);
  editor.draw(parties, selected);
  drawSummary(parties, segments);
  drawHeader(review);
}

function select(segment) {
  selected = segment;
  draw();
  chart.reveal(segment);
  moments.reveal(segment);
  player.cue(segment.start, segment.end);
}

/** While the recording plays on, the editor is for the segment that is being heard. */
function followPlayhead(time) {
  chart.movePlayhead(time);
  const isHeard = (segment) => segment.start <= time && time < segment.end;
  const heard = player.playsOn && !(selected && isHeard(selected)) && segments.find(isHeard);
  if (!heard) return;
  selected = heard;
  draw();
}

function playSegment(segment) {
  select(segment);
  player.play();
}

function playFrom(time) {
  chart.follow();
  player.cue(time);
  player.play();
}

function toggle() {
  chart.follow();
  player.toggle();
}

/** Play the moment that is `offset` places further down the list. */
function step(offset) {
  const next = moments.listed[moments.listed.indexOf(selected) + offset];
  if (!next) return;
  playSegment(next);
  chart.focus(next);
}

function correct(change) {
  if (selected) review.correct(selected, change);
  draw();
}

function undo() {
  review.undo(selected);
  draw();
}

/** `#t=SECONDS` selects the segment whose start is nearest. */
function openAddress() {
  const time = parseFloat(new URLSearchParams(location.hash.slice(1)).get("t"));
  if (Number.isNaN(time) || !segments.length) return;
  const distance = (segment) => Math.abs(segment.start - time);
  const nearestFirst = (a, b) => distance(a) - distance(b) || strength(b) - strength(a);
  select([...segments].sort(nearestFirst)[0]);
  chart.focus(selected);
}

/** What a key does, unless the control in focus needs that key itself. */
function actionOf({ key, target, altKey, ctrlKey, metaKey }) {
  if (altKey || ctrlKey || metaKey || target.matches("select")) return null;
  if (key === " ") return target.closest("header") ? null : toggle;
  if (target.matches("input")) return null;
  if (key === "ArrowLeft") return () => step(-1);
  if (key === "ArrowRight") return () => step(1);
  const label = call.classes[Number(key) - 1];
  return label ? () => correct({ label }) : null;
}

// Both are cancelled, as some browsers click the button in focus when Space comes up.
for (const type of ["keydown", "keyup"]) {
  addEventListener(type, (event) => {
    const action = actionOf(event);
    if (action) event.preventDefault();
    if (action && type === "keydown" && !event.repeat) action();
  });
}
addEventListener("hashchange", openAddress);
// Another tab has changed the corrections.
addEventListener("storage", () => {
  review.load();
  draw();
});
byId("play").addEventListener("click", toggle);
byId("save").addEventListener("click", () => {
  const stem = call.file.split(/[/\\]/).at(-1).replace(/\.\w+$/, "");
  saveTable(review.rows, `${stem}-corrections.csv`);
});
byId("save-all").addEventListener("click", () => {
  saveTable([...review.otherCalls().flat(), ...review.rows], "corrections.csv");
});

draw();
player.cue(0);
openAddress();
