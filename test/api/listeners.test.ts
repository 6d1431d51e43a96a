import { once } from 'node:events';
import { createMemoryLocks, LockWarning } from 'redis-baton';
import { gate, nextTurn, nothing } from '../conformance/tools';
import { eachWithMemoryLocks } from './memory-client';

let locks;
eachWithMemoryLocks((each) => (locks = each));
afterEach(() => jest.restoreAllMocks());

const cycle = (name = 'a') => locks.getLock(name).withLock(() => 'done');
const throwing = (thrown) => () => {
  throw thrown;
};

describe('a listener that throws', () => {
  let warnings;
  beforeEach(() => {
    warnings = [];
    locks.on('warning', (warning) => warnings.push(warning));
  });

  test('draws a warning each time, which names the event and the error', async () => {
    locks.on('acquired', throwing(new Error('typo')));
    expect([await cycle(), await cycle()]).toEqual(['done', 'done']);
    expect(warnings).toEqual([expect.any(LockWarning), expect.any(LockWarning)]);
    expect(warnings[0]).toMatchObject({
      code: 'LISTENER_THREW',
      message: expect.stringMatching(/"acquired".*typo/),
    });
  });

  test.each([
    ['undefined', undefined],
    ['a symbol', Symbol('odd')],
    ['an object that cannot be made a string', Object.create(null)],
  ])('%s breaks no lock', async (_, thrown) => {
    locks.on('released', throwing(thrown));
    expect(await cycle()).toBe('done');
    expect(warnings).toMatchObject([{ code: 'LISTENER_THREW' }]);
  });

  test('later, being async, draws a warning and no unhandled rejection', async () => {
    locks.on('acquired', () => Promise.reject(new Error('metrics are down')));
    expect(await cycle()).toBe('done');
    await nextTurn();
    expect(warnings).toMatchObject([
      { code: 'LISTENER_THREW', message: expect.stringContaining('metrics are down') },
    ]);
  });
});

test("a warning goes to the process if nobody listens, or if the warning's listener throws", async () => {
  const emitWarning = jest.spyOn(process, 'emitWarning').mockImplementation(nothing);
  locks.on('acquired', throwing(new Error('first')));
  await cycle();
  locks.on('warning', throwing(new Error('second')));
  await cycle();
  expect(emitWarning.mock.calls.map(([message]) => message)).toEqual([
    expect.stringContaining('first'),
    expect.stringContaining('second'),
  ]);
});

test('a listener may take the lock that it hears of, as a stranger', async () => {
  const order = [];
  const followUp = gate();
  locks.once('acquired', ({ name }) =>
    followUp.open(locks.getLock(name).withLock(() => order.push('listener'))),
  );
  await locks.getLock('a').withLock(() => nextTurn().then(() => order.push('holder')));
  await followUp.opened;
  expect(order).toEqual(['holder', 'listener']);
});

describe('once', () => {
  test("with an event and a listener is the emitter's method", async () => {
    const [heard, removed] = [jest.fn(), jest.fn()];
    expect(locks.once('released', heard).once('released', removed).off('released', removed)).toBe(locks);
    await cycle('first');
    await cycle('second');
    expect(heard.mock.calls).toEqual([[expect.objectContaining({ name: 'first' })]]);
    expect(removed).not.toHaveBeenCalled();
  });

  test("serves Node's events.once, and leaves no listener", async () => {
    const [[event]] = await Promise.all([once(locks, 'acquired'), cycle()]);
    expect(event.name).toBe('a');
    expect(locks.eventNames()).toEqual([]);
  });

  test('with options runs a job, even one named like an event', async () => {
    expect(await locks.once('released', () => 1, { keepMs: 0 })).toEqual({ ran: true, value: 1 });
    expect(locks.listenerCount('released')).toBe(0);
  });

  test('with a job and no options asks for keepMs, and neither runs nor listens', async () => {
    const job = jest.fn();
    await expect(locks.once('nightly', job)).rejects.toThrow('keepMs');
    expect([job.mock.calls, locks.eventNames()]).toEqual([[], []]);
  });
});

test('a warning without a listener is one that Node accepts, also under Jest', async () => {
  const emitWarning = jest.spyOn(process, 'emitWarning');
  const unheard = createMemoryLocks().on('acquired', () => {
    throw 'a warning that this test expects';
  });
  await unheard.getLock('a').withLock(nothing);
  await unheard.close();
  const { calls, results } = emitWarning.mock;
  emitWarning.mockRestore();
  expect(results).toMatchObject([{ type: 'return' }]);
  expect(calls).toEqual([
    [expect.stringContaining('expects'), { type: 'LockWarning', code: 'LISTENER_THREW' }],
  ]);
});
