import * as baton from 'redis-baton';
import { failureOf, nothing } from '../conformance/tools';
import { assertNoLeaks, startServer } from '../support';

const { createLocks, LockError } = baton;

let server, locks;
beforeAll(async () => (server = await startServer({ password: 'right' })));
afterAll(() => server.stop());
beforeEach(() => {
  locks = createLocks({ redis: server.url });
});
afterEach(async () => {
  await locks.close({ drainMs: 0 });
  await assertNoLeaks(server);
});

const ERRORS = {
  LockTimeoutError: {
    code: 'LOCK_TIMEOUT',
    says: `held by pid ${process.pid}`,
    cause: (lock) => lock.withLock(() => locks.detach(() => lock.acquire({ waitMs: 0 }))),
  },
  LockLostError: {
    code: 'LOCK_LOST',
    says: 'was lost',
    cause: (lock) => lock.withLock(() => lock.forceUnlock()),
  },
  LockNotHeldError: {
    code: 'LOCK_NOT_HELD',
    says: 'no lock()',
    cause: (lock) => locks.runAsOwner(() => lock.unlock()),
  },
  LockUsageError: { code: 'LOCK_USAGE', says: 'runAsOwner', cause: (lock) => lock.lock() },
  LockClosedError: {
    code: 'LOCK_CLOSED',
    says: 'closed',
    cause: (lock) => locks.close().then(() => lock.acquire()),
  },
  LockUnavailableError: {
    code: 'LOCK_UNAVAILABLE',
    says: 'password',
    cause({ name }) {
      const stranger = createLocks({ redis: `redis://:wrong@${server.address}` });
      return stranger
        .getLock(name)
        .tryWithLock(nothing)
        .finally(() => stranger.close());
    },
  },
};

test.each(Object.entries(ERRORS))(
  '%s is a LockError with its code, the name and a plain message',
  async (name, { code, says, cause }) => {
    const error = await failureOf(cause(locks.getLock('goods:001')));
    expect(Object.keys(ERRORS).filter((other) => error instanceof baton[other])).toEqual([name]);
    expect(error).toBeInstanceOf(LockError);
    expect(error).toBeInstanceOf(Error);
    expect(error).toMatchObject({ name, code, lockName: 'goods:001' });
    expect(String(error)).toMatch(new RegExp(`^${name}: Lock "goods:001" `));
    expect(error.message).toContain(says);
    expect(JSON.parse(JSON.stringify(error))).toMatchObject({ code, lockName: 'goods:001' });
  },
);

test('LockUnavailableError has what Redis said as its cause', async () => {
  const error = await failureOf(ERRORS.LockUnavailableError.cause({ name: 'a' }));
  expect(error.cause.message).toContain('WRONGPASS');
});
