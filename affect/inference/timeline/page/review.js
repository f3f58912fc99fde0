// The user's corrections: kept in the browser's storage, and saved as a table for training.

const COLUMNS = ["file", "channel", "party", "start", "end", "label", "prediction"];
const STORAGE_PREFIX = "affect-review:";
// Text that a spreadsheet would run as a formula, as in csv_output.py.
const FORMULA = /^(?!([+-]?\d+(\.\d+)?|-)$)[=+\-@\t\r]/;

const spanOf = ({ channel, start, end }) => `${channel} ${start} ${end}`;
const overlap = (a, b) => a.channel === b.channel && a.start < b.end && b.start < a.end;

class Review {
  /** The table's rows. One has an empty label if only its party was changed. */
  rows = [];
  /** The timeline's segments, with their `label` and `party` as corrected. */
  segments = call.segments.map((segment) => ({ ...segment, modelParty: segment.party }));
  // The length tells apart two recordings that had the same path.
  #key = `${STORAGE_PREFIX}${call.seconds}:${call.file}`;
  #folder = new URL(".", location).href;

  constructor() {
    this.load();
  }

  load() {
    this.rows = this.#stored().get(this.#key)?.rows ?? this.rows;
    this.#apply();
  }

  /** `change` has a label, a party or both. */
  correct(segment, change) {
    const { channel, party, start, end, prediction } = segment;
    const label = segment.reviewed ? segment.label : "";
    const row = { file: call.file, channel, party, start, end, label, prediction, ...change };
    const differs = row.label || row.party !== segment.modelParty;
    this.#replace(segment, differs ? [row] : []);
  }

  undo(segment) {
    this.#replace(segment, []);
  }

  parties() {
    return [...new Set([...call.parties, ...this.segments.map((segment) => segment.party)])];
  }

  /** The rows of each other call whose page is in this folder, if the browser shares storage. */
  otherCalls() {
    return [...this.#stored()]
      .filter(([key, kept]) => key !== this.#key && kept.folder === this.#folder)
      .map(([, kept]) => kept.rows)
      .filter((rows) => rows.length);
  }

  /** Rows from an earlier timeline of the call stay, until a segment over them is corrected. */
  #replace(segment, rows) {
    const current = new Set(this.segments.filter((other) => other !== segment).map(spanOf));
    const others = this.rows.filter((row) => current.has(spanOf(row)) || !overlap(row, segment));
    this.rows = [...others, ...rows].sort((a, b) => a.start - b.start);
    this.#apply();
    try {
      localStorage.setItem(this.#key, JSON.stringify({ folder: this.#folder, rows: this.rows }));
    } catch {
      byId("no-storage").hidden = false;
    }
  }

  #apply() {
    const rows = new Map(this.rows.map((row) => [spanOf(row), row]));
    for (const segment of this.segments) {
      const row = rows.get(spanOf(segment));
      segment.edited = Boolean(row);
      segment.reviewed = Boolean(row?.label);
      segment.label = row?.label || segment.prediction;
      segment.party = row?.party ?? segment.modelParty;
    }
  }

  #stored() {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(STORAGE_PREFIX));
      return new Map(keys.sort().map((key) => [key, JSON.parse(localStorage.getItem(key))]));
    } catch {
      byId("no-storage").hidden = false;
      return new Map();
    }
  }
}

function csvCell(value) {
  const text = String(value ?? "").replace(FORMULA, "'$&");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveTable(rows, name) {
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => csvCell(row[column])))];
  // The byte order mark makes Excel read it as UTF-8.
  const parts = ["\ufeff", ...lines.map((cells) => `${cells.join(",")}\n`)];
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  link.download = name;
  link.click();
}
