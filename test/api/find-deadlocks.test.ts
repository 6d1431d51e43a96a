import { describeDeadlock, findDeadlocks } from 'redis-baton';

/**
 * What `list()` would give. An owner is `holds > wants`: `a` is exclusive, `a:r` a read, and `a:2/3` two
 * permits of three. Owners queue in the order given, and their pids count from 1.
 */
function statesOf(...owners) {
  const states = new Map();
  const add = (role, text, pid, more) => {
    const [name, how] = text.split(':');
    const [permits, capacity] = how?.split('/').map(Number) ?? [];
    const mode = !how
      ? { mode: 'exclusive' }
      : how === 'r'
        ? { mode: 'shared' }
        : { mode: 'permits', permits, capacity };
    if (!states.has(name)) states.set(name, { name, holders: [], waiters: [] });
    const id = `${pid} ${role} ${name}`;
    states.get(name)[role].push({ id, name, host: 'web', pid, label: null, ...mode, ...more });
    return { name, id };
  };
  for (const [i, owner] of owners.entries()) {
    const [holds, wants] = owner.split('>').map((part) => part.split(' ').filter(Boolean));
    const holding = holds.map((text) => add('holders', text, i + 1));
    for (const text of wants ?? []) add('waiters', text, i + 1, { holding });
  }
  return [...states.values()];
}

const pidsOf = (deadlock) => deadlock.map(({ holder }) => holder.pid).sort((a, b) => a - b);

test.each([
  ['no locks', [], []],
  ['a chain that ends in a working holder', ['a', 'b > a', 'c > b', '> c'], []],
  ['two owners', ['a > b', 'b > a'], [[1, 2]]],
  [
    'three owners, with bystanders who wait for them',
    ['x > a', 'a > b', 'b > c', 'c > a', '> x'],
    [[2, 3, 4]],
  ],
  [
    'two separate cycles',
    ['a > b', 'b > a', 'c > d', 'd > c'],
    [
      [1, 2],
      [3, 4],
    ],
  ],
  ['an owner with several holds', ['x a y > b', 'b > a'], [[1, 2]]],
  ['a writer behind two readers, one of whom waits for it', ['a:r', 'a:r > b', 'b > a'], [[2, 3]]],
  ['a reader behind a writer who waits for a reader', ['a:r > b', '> a', 'b > a:r'], [[1, 3]]],
  ['two readers who each want to write what the other reads', ['a:r > b', 'b:r > a'], [[1, 2]]],
  ['a reader who waits for an unrelated lock', ['a:r > c', 'b > a', 'c'], []],
  ['a semaphore whose every permit is stuck', ['s:2/2 > b', 'b > s:1/2'], [[1, 2]]],
  ['a semaphore that a working holder will free', ['s:1/2', 's:1/2 > b', 'b > s:1/2'], []],
  ['a semaphore whose working holder frees too little', ['s:1/2', 's:1/2 > b', 'b > s:2/2'], [[2, 3]]],
  [
    'a request that only the larger of two capacities would admit',
    ['s:1/2', '> s:1/2', 's:1/2 > b', 'b > s:1/1'],
    [[3, 4]],
  ],
  ['a small request behind a large one that cannot be met', ['s:1/3 > b', '> s:3/3', 'b > s:1/3'], [[1, 3]]],
  [
    'a large request that cannot be met, behind a small one that can',
    ['s:1/2', 's:1/2 > b', '> s:1/2', 'b > s:2/2'],
    [[2, 4]],
  ],
  ['a permit holder with two waits, which counts once', ['s:1/2', 's:1/2 > b c', 'b c > s:1/2'], []],
  [
    'a semaphore whose other holder waits for a working owner',
    ['c', 's:1/2 > c', 's:1/2 > b', 'b > s:1/2'],
    [],
  ],
  ['two semaphores', ['s:2/2 > t:1/3', 't:3/3 > s:1/2'], [[1, 2]]],
])('%s', (_, owners, cycles) => {
  const states = statesOf(...owners);
  expect(findDeadlocks(states).map(pidsOf)).toEqual(cycles);
  expect(findDeadlocks(states.toReversed())).toHaveLength(cycles.length);
});

test('a hold that has ended, or a lock that was not listed, closes no cycle', () => {
  const [a, b] = statesOf('a > b', 'b > a');
  expect(findDeadlocks([a])).toEqual([]);
  expect(findDeadlocks([a, { ...b, holders: [{ ...b.holders[0], id: 'successor' }] }])).toEqual([]);
});

test('in a long cycle each step waits for the lock of the next', () => {
  const size = 5000;
  const [deadlock] = findDeadlocks(
    statesOf(...Array.from({ length: size }, (_, i) => `n${i} > n${(i + 1) % size}`)),
  );
  expect(deadlock).toHaveLength(size);
  expect(deadlock.every(({ waiter }, i) => waiter.name === deadlock[(i + 1) % size].holder.name)).toBe(true);
});

describe.each([
  ['a chain', (i) => `n${i} > n${i + 1}`, 0],
  ['a chain listed backwards', (i) => `n${i + 1} > n${i}`, 0],
  ['a ring', (i, size) => `n${i} > n${(i + 1) % size}`, 1],
  ['a chain whose owners all read one lock', (i) => `n${i} shared:r > n${i + 1}${i ? '' : ' shared'}`, 1],
])('8,000 owners in %s', (_, ownerOf, cycles) => {
  test('cost a fixed number of looks at each holder and waiter', () => {
    const size = 8000;
    const states = statesOf(...Array.from({ length: size }, (_, i) => ownerOf(i, size)));
    let looksLeft = 100 * size;
    const counted = (party) =>
      new Proxy(party, {
        get(target, key) {
          if (--looksLeft < 0) throw new Error('More than 100 looks for each owner.');
          return target[key];
        },
      });
    const watched = states.map(({ name, holders, waiters }) => ({
      name,
      holders: holders.map(counted),
      waiters: waiters.map(counted),
    }));
    expect(findDeadlocks(watched)).toHaveLength(cycles);
  });
});

test('the description is one printable line with each lock and owner', () => {
  const [deadlock] = findDeadlocks(statesOf('a\n > b', 'b > a\n'));
  expect(describeDeadlock(deadlock)).toBe(
    'pid 1 on web holds "a\\n" and waits for "b"; pid 2 on web holds "b" and waits for "a\\n"',
  );
});
