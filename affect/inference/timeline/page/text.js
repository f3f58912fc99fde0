// The call, and how its parts are named and built. All scripts are joined into one module.

const byId = (id) => document.getElementById(id);
const call = JSON.parse(byId("call").textContent);
const UNLABELLED = "unlabelled speech";

const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const partyName = (party) => (/^\d+$/.test(party) ? `party ${party}` : party);
const lengthOf = (segment) => segment.end - segment.start;
const totalLength = (segments) => segments.reduce((sum, segment) => sum + lengthOf(segment), 0);
const lookOf = (label) => call.looks[call.classes.indexOf(label)] ?? "none";

function clock(seconds) {
  const padded = (number) => String(Math.floor(number)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}

/** The model's probability of the segment's present label. */
function strength(segment) {
  return segment.probabilities[call.classes.indexOf(segment.label)] ?? 0;
}

function sureness(segment) {
  if (segment.reviewed) return "reviewed";
  return segment.label ? percent(strength(segment)) : "";
}

/** What a screen reader says for a segment. */
function spokenName(segment) {
  const parts = [partyName(segment.party), segment.label ?? UNLABELLED, sureness(segment)];
  return `${clock(segment.start)} ${parts.filter(Boolean).join(", ")}`;
}

/** A new element. Children that are strings stay text. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** A patch in the label's colour and pattern. */
function swatch(label) {
  const patch = element("i", "swatch");
  patch.dataset.look = lookOf(label);
  return patch;
}

function setOptions(select, options, value = select.value) {
  select.replaceChildren(...options);
  select.value = options.some((option) => option.value === value) ? value : options[0].value;
}
