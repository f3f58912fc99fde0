const audio = document.querySelector("audio");
const [view, lanes, axis, cursor, zoom, now] = ["view", "lanes", "axis", "cursor", "zoom", "now"]
  .map((id) => document.getElementById(id));
const seconds = Number(lanes.dataset.seconds);
const segments = [...lanes.querySelectorAll("button")];
const SECONDS_AT_FULL_ZOOM = 10;

const clock = (time) => new Date(1000 * time).toISOString().slice(11, 19).replace(/^(00:)?0?/, "");

function drawAxis() {
  const perSecond = lanes.clientWidth / seconds;
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((s) => s * perSecond > 70) ?? 3600;
  axis.replaceChildren();
  for (let time = 0; time * perSecond < lanes.clientWidth - 40; time += step) {
    const tick = axis.appendChild(document.createElement("span"));
    tick.textContent = clock(time);
    tick.style.left = `${(100 * time) / seconds}%`;
  }
}

function follow() {
  const time = audio.currentTime;
  cursor.style.left = `${(100 * time) / seconds}%`;
  const playing = segments.filter(({ dataset }) => dataset.start <= time && time < dataset.end);
  now.textContent = playing.map((segment) => segment.title).join(" · ");
  const seen = cursor.offsetLeft - view.scrollLeft;
  if (seen < 0 || seen > view.clientWidth) view.scrollLeft = cursor.offsetLeft - view.clientWidth / 4;
}

lanes.addEventListener("click", (event) => {
  const across = (event.clientX - lanes.getBoundingClientRect().left) / lanes.clientWidth;
  audio.currentTime = event.target.dataset.start ?? across * seconds;
  audio.play();
});
zoom.addEventListener("input", () => {
  lanes.style.width = `${100 * Math.max(seconds / SECONDS_AT_FULL_ZOOM, 1) ** zoom.value}%`;
  follow();
});
audio.addEventListener("timeupdate", follow);
new ResizeObserver(drawAxis).observe(lanes);
