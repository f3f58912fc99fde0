// The list of moments, with its filters, and a button for each label's strongest one.

const ORDERS = {
  time: (a, b) => a.start - b.start,
  strength: (a, b) => strength(b) - strength(a),
  length: (a, b) => lengthOf(b) - lengthOf(a),
};

class Moments {
  /** The segments that pass the filters. A correction does not move or remove one. */
  listed = [];
  /** Segment -> its button. */
  #rows = new Map();
  #segments;

  constructor(segments, { onSegment, onFilter }) {
    this.#segments = segments;
    for (const segment of segments) {
      const row = element("button", "moment");
      row.addEventListener("click", () => onSegment(segment));
      this.#rows.set(segment, row);
    }
    for (const label of call.classes) {
      const button = element("button", "chip", swatch(label), label, element("span", "soft"));
      button.ariaLabel = button.title = `Strongest ${label}`;
      button.addEventListener("click", () => {
        byId("only-label").value = label;
        byId("only-state").value = "";
        byId("order").value = "strength";
        this.#filter();
        onSegment(this.listed[0]);
      });
      byId("strongest").append(button);
    }
    const labels = call.classes.map((label) => new Option(label, label));
    setOptions(byId("only-label"), [new Option("All labels", ""), ...labels]);
    byId("filters").addEventListener("change", () => {
      this.#filter();
      onFilter();
    });
    this.#filter();
  }

  draw(parties, selected) {
    const options = parties.map((party) => new Option(partyName(party), party));
    setOptions(byId("only-party"), [new Option("All parties", ""), ...options]);
    const ofParty = this.#ofParty();
    call.classes.forEach((label, index) => {
      const button = byId("strongest").children[index];
      const count = ofParty.filter((segment) => segment.label === label).length;
      button.lastChild.textContent = count;
      button.disabled = !count;
    });
    for (const [segment, row] of this.#rows) {
      row.ariaCurrent = segment === selected;
      if (row.dataset.name !== spokenName(segment)) this.#fill(row, segment);
    }
  }

  /** Scroll the list, and not the page, to a segment. */
  reveal(segment) {
    const list = byId("list");
    const row = this.#rows.get(segment);
    const top = row.offsetTop - list.scrollTop;
    if (row.isConnected && (top < 0 || top + row.offsetHeight > list.clientHeight)) {
      list.scrollTop = row.offsetTop - 2 * row.offsetHeight;
    }
  }

  #fill(row, segment) {
    row.dataset.name = spokenName(segment);
    row.replaceChildren(
      element("span", "time", clock(segment.start)),
      element("span", "", partyName(segment.party)),
      element("span", "", swatch(segment.label), segment.label ?? UNLABELLED),
      element("span", "number", sureness(segment)),
      element("span", "number soft length", `${lengthOf(segment).toFixed(1)} s`),
      element("span", "soft words", segment.words),
    );
  }

  #ofParty() {
    const party = byId("only-party").value;
    return this.#segments.filter((segment) => !party || segment.party === party);
  }

  #filter() {
    const label = byId("only-label").value;
    const state = byId("only-state").value;
    this.listed = this.#ofParty()
      .filter((segment) => !label || segment.label === label)
      .filter((segment) => !state || segment.reviewed === (state === "reviewed"))
      .sort(ORDERS[byId("order").value]);
    byId("list").replaceChildren(...this.listed.map((segment) => this.#rows.get(segment)));
    byId("list").scrollTop = 0;
    byId("listed").textContent = `${this.listed.length} of ${this.#segments.length}`;
  }
}
