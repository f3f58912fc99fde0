// The panels around the timeline: the editor, the summary and the header.

class Editor {
  constructor({ onCorrect, onUndo }) {
    call.classes.forEach((label, index) => {
      const key = element("kbd", "", index < 9 ? index + 1 : "");
      const name = element("span", "", swatch(label), label);
      const meter = element("span", "meter", swatch(label));
      const button = element("button", "choice", key, name, meter, element("span", "number"));
      button.ariaLabel = `Label as ${label}`;
      button.addEventListener("click", () => onCorrect({ label }));
      byId("choices").append(button);
    });
    byId("party").addEventListener("change", ({ target }) => onCorrect({ party: target.value }));
    byId("undo").addEventListener("click", onUndo);
  }

  draw(parties, segment) {
    call.classes.forEach((label, index) => {
      const button = byId("choices").children[index];
      const share = percent(segment?.probabilities[index] ?? 0);
      button.disabled = !segment;
      button.ariaPressed = Boolean(segment?.reviewed) && segment.label === label;
      button.querySelector(".meter i").style.width = share;
      button.lastChild.textContent = segment?.prediction ? share : "";
    });
    byId("undo").disabled = !segment?.edited;
    byId("party").hidden = !segment;
    byId("verdict").textContent = verdict(segment);
    if (!segment) return;

    byId("span").textContent = `${clock(segment.start)} – ${clock(segment.end)}`;
    byId("said").textContent = segment.words;
    const options = parties.map((party) => new Option(partyName(party), party));
    let unused = parties.length;
    while (parties.includes(String(unused))) unused += 1;
    setOptions(byId("party"), [...options, new Option("another party", unused)], segment.party);
  }
}

function verdict(segment) {
  if (!segment) return "Choose a segment.";
  if (!segment.reviewed) return "Choose the label that you hear.";
  if (segment.label === segment.prediction) return `Confirmed as ${segment.label}.`;
  return `Changed from ${segment.prediction ?? UNLABELLED}.`;
}

/** A party's share of time under each label. */
function partySummary(party, segments) {
  const total = totalLength(segments);
  const bar = element("div", "shares");
  const legend = element("div", "legend");
  for (const label of new Set([...call.classes, ...segments.map((segment) => segment.label)])) {
    const share = totalLength(segments.filter((segment) => segment.label === label)) / total;
    if (!share) continue;
    bar.appendChild(swatch(label)).style.width = `${100 * share}%`;
    legend.append(element("span", "", swatch(label), `${label ?? "unlabelled"} ${percent(share)}`));
  }
  const speech = element("span", "soft", `${clock(total)} of speech`);
  return element("div", "", element("h3", "", partyName(party), " ", speech), bar, legend);
}

function drawSummary(parties, segments) {
  const summaries = parties.map((party) => {
    const own = segments.filter((segment) => segment.party === party);
    return partySummary(party, own);
  });
  byId("summary").replaceChildren(...(parties.length ? summaries : ["No speech was found."]));
}

function drawHeader(review) {
  const { rows, segments } = review;
  const facts = [
    `${clock(call.seconds)} long`,
    `${counted(segments.length, "segment")} of speech`,
    call.model && `model: ${call.model}`,
  ];
  byId("about").textContent = facts.filter(Boolean).join(" · ");

  const reviewed = segments.filter((segment) => segment.reviewed).length;
  const earlier = rows.length - segments.filter((segment) => segment.edited).length;
  const more = earlier ? `, and ${earlier} in an earlier timeline` : "";
  byId("progress").textContent = `${reviewed} of ${segments.length} reviewed${more}`;
  byId("save").disabled = !rows.length;

  const others = review.otherCalls().length;
  byId("save-all").hidden = !others;
  byId("save-all").textContent = `Save all (${counted(others + Math.sign(rows.length), "call")})`;
}
