"""Test sets with a known true UAR. Run this file for the full table of coverages."""

from itertools import product

import numpy as np

from affect.scoring.intervals import Outcomes

# Speakers in all, those who have the rare class, and the correlation of one speaker's hits.
DESIGNS = {
    "speakers unknown": (1, 1, 0),
    "20 speakers who are alike": (20, 20, 0),
    "10 speakers who differ": (10, 10, 0.1),
    "20 speakers who differ much": (20, 20, 0.25),
    "rare class from 5 speakers": (20, 5, 0.15),
    "rare class from 3 speakers": (20, 3, 0.15),
    "rare class from 2 speakers": (20, 2, 0.15),
    "rare class from 1 speaker": (20, 1, 0.15),
}
RARE_CLIPS = (5, 10, 20, 200)
COMMON_CLIPS, COMMON_RECALL = 400, 0.9


def two_runs(rng, design, rare_clips, rare_recall, classes=2):
    """Equally good runs on the same clips, each with its own hard speakers, and their true UAR."""
    speakers, rare_speakers, correlation = DESIGNS[design]
    labels = np.arange(classes).repeat([rare_clips] + [COMMON_CLIPS] * (classes - 1))
    speaker = rng.integers(np.where(labels == 0, rare_speakers, speakers))
    recalls = np.array([rare_recall] + [COMMON_RECALL] * (classes - 1))

    def run():
        skill = np.tile(recalls, (speakers, 1))
        if correlation:
            total = 1 / correlation - 1
            skill = rng.beta(total * skill, total * (1 - skill))
        return Outcomes(labels, speaker, 1.0 * (rng.random(len(labels)) < skill[speaker, labels]))

    return run(), run(), recalls.mean()


def rates(trials, *case):
    """How often UAR's interval holds the truth, and how often the paired test finds a gap."""
    rng, covered, found = np.random.default_rng(0), 0, 0
    for _ in range(trials):
        first, second, truth = two_runs(rng, *case)
        uar = first.uar()
        covered += uar.low <= truth <= uar.high
        found += first.uar_above(second).p < 0.05
    return covered / trials, found / trials


if __name__ == "__main__":
    for design in DESIGNS:
        cells = []
        for clips in RARE_CLIPS:
            cases = product((0.5, 0.7, 0.9, 0.98), (2, 4))
            covered, found = 100 * np.array([rates(2000, design, clips, *c) for c in cases]).T
            cells.append(f"{covered.min():.1f} to {covered.max():.1f}; {found.max():.1f}")
        print(f"| {design} | {' | '.join(cells)} |", flush=True)
