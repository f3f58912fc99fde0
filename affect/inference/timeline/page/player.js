// Plays the recording, or one segment of it.

class Player {
  #audio = document.querySelector("audio");
  #stopAt = Infinity;
  #frame;
  #onTime;

  /** `onTime(seconds)` is called whenever the playhead moves. */
  constructor(onTime) {
    this.#onTime = onTime;
    // A tab in the background gets no animation frames, but still gets `timeupdate`.
    for (const event of ["play", "pause", "timeupdate"]) {
      this.#audio.addEventListener(event, () => this.#tick());
    }
    const reportError = () => (byId("no-audio").hidden = !this.#audio.error);
    this.#audio.addEventListener("error", reportError);
    reportError();
  }

  get paused() {
    return this.#audio.paused;
  }

  /** Whether it is playing the recording, and not just one segment. */
  get playsOn() {
    return !this.paused && this.#stopAt === Infinity;
  }

  /** Move the playhead. Playing then stops at `end`. */
  cue(start, end = Infinity) {
    this.#audio.currentTime = start;
    this.#stopAt = end;
    this.#tick();
  }

  play() {
    // It is refused if paused at once, which is harmless, or on an error, which is shown.
    this.#audio.play().catch(() => {});
  }

  toggle() {
    if (this.paused) this.play();
    else this.#audio.pause();
  }

  #tick() {
    const audio = this.#audio;
    if (audio.currentTime >= this.#stopAt) {
      audio.pause();
      audio.currentTime = this.#stopAt;
      this.#stopAt = Infinity;
    }
    byId("play").textContent = audio.paused ? "Play" : "Pause";
    byId("clock").textContent = `${clock(audio.currentTime)} / ${clock(call.seconds)}`;
    this.#onTime(audio.currentTime);
    cancelAnimationFrame(this.#frame);
    if (!audio.paused) this.#frame = requestAnimationFrame(() => this.#tick());
  }
}
