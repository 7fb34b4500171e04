// One point's policy and spread of returns, from the Markov chain that all points share (see report_policies.py).

const END = -1;
// Past this many (pair, accrued reward) steps, a spread is sampled rather than enumerated.
const MOST_WORK = 150_000;
const FEWEST_EPISODES = 20, MOST_EPISODES = 10_000, SAMPLED_STEPS = 2_000_000, LONGEST_EPISODE = 1_000_000;
// On a cycle, an episode ends once what is left of its probability or its discount is this small.
const NEGLIGIBLE = 1e-12;

class Chain {
  constructor(arrays) {
    Object.assign(this, arrays);
    this.successorStart = new Int32Array(this.choice.length + 1);
    this.choice.forEach((choice, pair) => {
      const outcomes = this.outcomeStart[choice + 1] - this.outcomeStart[choice];
      this.successorStart[pair + 1] = this.successorStart[pair] + outcomes;
    });
  }

  startsOf(point) {
    const count = this.startProbability.length;
    return this.starts.slice(point * count, (point + 1) * count);
  }

  successorsOf(pair) {
    return this.successor.slice(this.successorStart[pair], this.successorStart[pair + 1]);
  }

  // As `momdp pick --out` writes it: by state if the state alone decides, and by rule otherwise.
  table(point, mostRows) {
    const rules = new Map(), choiceOfState = new Map();
    const meet = (pair) => pair !== END && !rules.has(pair) && rules.set(pair, rules.size + 1);
    let hasMemory = false;
    this.startsOf(point).forEach(meet);
    for (const pair of rules.keys()) {
      const choice = this.choice[pair], state = this.state[choice];
      if (!choiceOfState.has(state)) choiceOfState.set(state, choice);
      hasMemory ||= choiceOfState.get(state) !== choice;
      this.successorsOf(pair).forEach(meet);
    }
    const cells = (choice) => [this.states[this.state[choice]], this.actions[this.action[choice]]];
    if (!hasMemory) {
      const rows = [...choiceOfState.values()].slice(0, mostRows).map(cells);
      return { header: ["state", "action"], rows, total_rows: choiceOfState.size };
    }
    const link = (pair) => `${cells(this.choice[pair])[0]}: rule ${rules.get(pair)}`;
    const links = (pairs) => [...new Set(pairs)].filter((pair) => pair !== END).map(link).join("\n") || "end";
    const row = (pair) => [rules.get(pair), ...cells(this.choice[pair]), links(this.successorsOf(pair))];
    const rows = [["start", "", "", links(this.startsOf(point))], ...[...rules.keys()].slice(0, mostRows - 1).map(row)];
    return { header: ["rule", "state", "action", "then"], rows, total_rows: rules.size + 1 };
  }

  spread(point) {
    const marginals = [];
    for (const rewards of this.reward) {
      const marginal = this.enumerated(point, rewards);
      if (!marginal) return this.sampled(point);
      marginals.push(marginal);
    }
    return { episodes: null, marginals };
  }

  // Carries probability forward over (pair, accrued reward). Null if that takes too long.
  enumerated(point, rewards) {
    const ended = new Map();
    let live = new Map(), work = 0;
    const add = (pair, accrued, mass) => {
      if (pair !== END && !live.has(pair)) live.set(pair, new Map());
      addMass(pair === END ? ended : live.get(pair), accrued, mass);
    };
    this.startsOf(point).forEach((pair, start) => add(pair, 0, this.startProbability[start]));
    for (let weight = 1, left = 1; live.size; weight *= this.discount) {
      const current = live, isOver = Math.min(weight, left) < NEGLIGIBLE;
      [live, left] = [new Map(), 0];
      for (const [pair, masses] of current) {
        const first = this.outcomeStart[this.choice[pair]], successors = this.successorsOf(pair);
        if ((work += masses.size * successors.length) > MOST_WORK) return null;
        for (const [accrued, mass] of masses) {
          successors.forEach((next, branch) => {
            const share = mass * this.probability[first + branch];
            add(isOver ? END : next, accrue(accrued, weight * rewards[first + branch]), share);
            if (next !== END) left += share;
          });
        }
      }
    }
    return marginalOf(ended);
  }

  sampled(point) {
    const random = seededRandom(), starts = this.startsOf(point), counts = this.reward.map(() => new Map());
    const draw = (probabilities, first, last) => {
      let at = first;
      for (let rest = random() - probabilities[at]; rest >= 0 && at < last - 1; ) rest -= probabilities[++at];
      return at - first;
    };
    let episodes = 0, steps = 0, cut = 0;
    for (; episodes < MOST_EPISODES && (episodes < FEWEST_EPISODES || steps < SAMPLED_STEPS); episodes++) {
      const totals = new Float64Array(counts.length), lastStep = steps + LONGEST_EPISODE;
      let pair = starts[draw(this.startProbability, 0, starts.length)];
      for (let weight = 1; pair !== END && weight >= NEGLIGIBLE && steps < lastStep; weight *= this.discount, steps++) {
        const first = this.outcomeStart[this.choice[pair]];
        const branch = draw(this.probability, first, this.outcomeStart[this.choice[pair] + 1]);
        for (let at = 0; at < totals.length; at++) {
          totals[at] = accrue(totals[at], weight * this.reward[at][first + branch]);
        }
        pair = this.successor[this.successorStart[pair] + branch];
      }
      if (steps === lastStep) cut++;
      totals.forEach((total, objective) => addMass(counts[objective], total, 1));
    }
    return { episodes, cut, marginals: counts.map((count) => marginalOf(count, episodes)) };
  }
}

// As in Python, what rounding leaves of a cancellation is zero.
function accrue(accrued, gain) {
  const total = accrued + gain;
  return Math.abs(total) > 1e-13 * Math.abs(gain) || Math.abs(total) >= 1 ? total : 0;
}

// Sums that differ only by rounding count as one.
function addMass(masses, value, mass) {
  const key = Number.isInteger(value) ? value : Number(value.toPrecision(13));
  masses.set(key, (masses.get(key) ?? 0) + mass);
}

function marginalOf(masses, total = 1) {
  const values = [...masses.keys()].sort((a, b) => a - b);
  return { values, masses: values.map((value) => masses.get(value) / total) };
}

// A Weyl sequence through MurmurHash3's finaliser: everyone who opens the page sees the same sample.
function seededRandom() {
  let state = 0;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}
