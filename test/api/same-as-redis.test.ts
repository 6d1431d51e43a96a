// The two rules of Redis that the library has its own copy of, compared with a real server.
import fc from 'fast-check';
import { globMatcher } from '../../src/stores/memory/glob';
import { slotOf, tagFor } from '../../src/stores/redis/protocol/slots';
import { assertNoLeaks, startServer } from '../support';

const SEED = 20_260_101;
const textOf = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength });

describe("the memory store's glob", () => {
  const ASCII = ['a', 'b', 'c', '-', '^', '[', ']', '\\', '*', '?', '\n'];
  const WIDE = ['é', '锁'];
  const names = [
    ...new Set([
      ...ASCII,
      ...WIDE,
      ...fc.sample(textOf([...ASCII, ...WIDE], 4), { seed: SEED, numRuns: 150 }),
    ]),
  ].sort();
  let server;
  beforeAll(async () => {
    server = await startServer();
    await server.admin.mset(names.flatMap((name) => [name, 1]));
  });
  afterEach(() => assertNoLeaks(server, { dataKeys: names }));
  afterAll(() => server.stop());

  // Redis compares the ends of a range as C chars, whose sign depends on the processor, so ranges stay in ASCII.
  const isPortable = (pattern) => !(/\[.*-/s.test(pattern) && WIDE.some((char) => pattern.includes(char)));

  test.each([
    ['any characters', textOf([...ASCII, ...WIDE], 6)],
    [
      'classes',
      fc.tuple(textOf(ASCII, 5), fc.constantFrom('', ']', ']*')).map((parts) => `[${parts.join('')}`),
    ],
    ['stars', textOf(['*', '?', 'a', 'b', '\\', '[a-c]', '[^a]', 'é'], 6)],
  ])('matches what Redis matches, for patterns of %s', (_, patterns) =>
    fc.assert(
      fc.asyncProperty(patterns.filter(isPortable), async (pattern) => {
        expect(names.filter(globMatcher(pattern))).toEqual((await server.admin.keys(pattern)).sort());
      }),
      { seed: SEED, numRuns: 400 },
    ),
  );

  test('does not backtrack for ever', () => {
    expect(globMatcher(`${'a*'.repeat(100)}b`)('a'.repeat(1024))).toBe(false);
  });
});

describe('the Cluster slot of a key', () => {
  let server;
  beforeAll(async () => (server = await startServer({ args: ['--cluster-enabled', 'yes'] })));
  afterEach(() => assertNoLeaks(server));
  afterAll(() => server.stop());

  const slotsOf = (keys) => Promise.all(keys.map((key) => server.admin.cluster('KEYSLOT', key)));

  test.each([
    ['braces', textOf(['{', '}', 'a', 'b', '\n', '锁'], 8)],
    ['any Unicode', fc.string({ unit: 'binary', maxLength: 40 })],
  ])('is the one that Redis gives, for keys of %s', (_, key) =>
    fc.assert(
      fc.asyncProperty(fc.array(key, { minLength: 1 }), async (keys) => {
        expect(keys.map(slotOf)).toEqual(await slotsOf(keys));
      }),
      { seed: SEED, numRuns: 200 },
    ),
  );

  test('can be chosen with a tag, whatever follows it', async () => {
    const slots = [0, 16_383, ...fc.sample(fc.nat(16_383), { seed: SEED, numRuns: 500 })];
    expect(await slotsOf(slots.map((slot) => `lock:{${tagFor(slot)}}{other}`))).toEqual(slots);
  });
});
