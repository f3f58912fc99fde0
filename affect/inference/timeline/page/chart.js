// A lane for each party: the whole call above, and a part of it that scrolls and zooms below.

const PIXELS_PER_SECOND = 20;
const SECONDS_AT_FULL_ZOOM = 5;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const TICK_PIXELS = 80;

const across = (seconds) => `${(100 * seconds) / call.seconds}%`;

function place(box, start, end) {
  box.style.left = across(start);
  box.style.width = across(end - start);
  return box;
}

/** The time under the pointer, in an element that spans the call. */
function timeAt(event) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  return (call.seconds * (event.clientX - left)) / width;
}

/** The style sheet shows whichever of the two names fits. */
function caption(button, segment) {
  const name = `${segment.reviewed ? "✓" : ""}${segment.label ?? ""}`;
  button.querySelector(".long").textContent = name;
  button.querySelector(".short").textContent = name.slice(0, 3);
  button.title = button.ariaLabel = spokenName(segment);
}

class Chart {
  #view = byId("view");
  #lanes = byId("lanes");
  #mostZoom = Math.max(call.seconds / SECONDS_AT_FULL_ZOOM, 1.01);
  /** Segment -> its button in the lanes and its mark in the overview. */
  #bars = new Map();
  /** Where the script last scrolled to. Once the user scrolls away, the view stops following. */
  #scrolledTo = 0;

  constructor(segments, { onSegment, onTime }) {
    // In order of time, which is then the order of Tab.
    for (const segment of segments) {
      const button = element("button", "segment", element("span", "long"), element("span", "short"));
      place(button, segment.start, segment.end);
      const mark = place(element("i", "mark"), segment.start, segment.end);
      button.addEventListener("click", () => onSegment(segment));
      byId("segments").append(button);
      byId("marks").append(mark);
      this.#bars.set(segment, { button, mark });
    }
    this.#lanes.addEventListener("click", (event) => {
      if (!event.target.closest("button")) onTime(timeAt(event));
    });
    for (const type of ["pointerdown", "pointermove"]) {
      byId("overview").addEventListener(type, (event) => {
        if (event.buttons) this.#centreOn(timeAt(event));
      });
    }
    this.#view.addEventListener("scroll", () => this.#drawAxis());
    new ResizeObserver(() => this.#drawAxis()).observe(this.#view);
    byId("zoom").addEventListener("input", () => this.#zoom());

    const usualZoom = (PIXELS_PER_SECOND * call.seconds) / this.#view.clientWidth;
    byId("zoom").value = Math.log(Math.max(usualZoom, 1)) / Math.log(this.#mostZoom);
    this.#zoom();
    this.#view.scrollLeft = 0;
  }

  draw(parties, selected, isListed) {
    byId("chart").style.setProperty("--parties", parties.length || 1);
    byId("names").replaceChildren(...parties.map((party) => element("div", "", partyName(party))));
    for (const [segment, { button, mark }] of this.#bars) {
      for (const bar of [button, mark]) {
        bar.dataset.look = lookOf(segment.label);
        bar.style.setProperty("--lane", parties.indexOf(segment.party));
        bar.style.setProperty("--sure", segment.reviewed ? 1 : strength(segment));
      }
      mark.classList.toggle("faint", !isListed(segment));
      button.ariaCurrent = segment === selected;
      if (button.title !== spokenName(segment)) caption(button, segment);
    }
  }

  /** Bring a segment into view, and follow the playhead from there. */
  reveal(segment) {
    const [first, last] = this.#visible();
    if (segment.start < first || segment.end > last) {
      this.#centreOn((segment.start + segment.end) / 2);
    }
    this.follow();
  }

  focus(segment) {
    this.#bars.get(segment).button.focus({ preventScroll: true });
  }

  follow() {
    this.#scrolledTo = this.#view.scrollLeft;
  }

  movePlayhead(time) {
    for (const line of document.querySelectorAll(".playhead")) line.style.left = across(time);
    const [first, last] = this.#visible();
    const justLeftView = time > last && time < last + 1;
    if (justLeftView && this.#view.scrollLeft === this.#scrolledTo) {
      this.#centreOn(time + 0.4 * (last - first));
      this.follow();
    }
  }

  /** The first and the last second in view. */
  #visible() {
    const { scrollLeft, clientWidth } = this.#view;
    const perPixel = call.seconds / this.#lanes.clientWidth;
    return [scrollLeft * perPixel, (scrollLeft + clientWidth) * perPixel];
  }

  #centreOn(time) {
    const pixel = (this.#lanes.clientWidth * time) / call.seconds;
    this.#view.scrollLeft = pixel - this.#view.clientWidth / 2;
  }

  /** The middle of the view stays where it is. */
  #zoom() {
    const [first, last] = this.#visible();
    const factor = this.#mostZoom ** byId("zoom").value;
    this.#lanes.style.width = factor > 1 ? `${factor * this.#view.clientWidth}px` : "";
    this.#centreOn((first + last) / 2);
    this.#drawAxis();
  }

  #drawAxis() {
    const [first, last] = this.#visible();
    const least = (TICK_PIXELS * call.seconds) / this.#lanes.clientWidth;
    const step = TICK_SECONDS.find((seconds) => seconds >= least) ?? TICK_SECONDS.at(-1);
    // A time that is too near the edge would be cut off.
    const limit = last - least / 2;
    const ticks = [];
    for (let time = step * Math.floor(first / step); time < limit; time += step) {
      ticks.push(place(element("span", "", clock(time)), time, time + step));
    }
    byId("axis").replaceChildren(...ticks);
    place(byId("window"), first, last);
  }
}
