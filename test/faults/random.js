// Seeded choices. Each part of a run names its own stream, so that timing does not change what it draws.
const { createHash } = require('node:crypto');

function randomStream(...seed) {
  let state = createHash('sha1').update(seed.join()).digest().readUInt32BE() || 1;
  // Xorshift.
  const fraction = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const between = (min, max) => min + Math.floor(fraction() * (max - min + 1));
  const shuffled = (items) => {
    const left = [...items];
    return items.map(() => left.splice(between(0, left.length - 1), 1)[0]);
  };
  return {
    between,
    shuffled,
    chance: (probability) => fraction() < probability,
    pick: (items) => items[between(0, items.length - 1)],
  };
}

module.exports = { randomStream };
