import { Kysely, PostgresDialect } from 'kysely';
import { Pool } from 'pg';
import { createLocks, LockLostError, LockTimeoutError } from 'redis-baton';
import { recipe, withMistake } from '../recipes/page';
import { assertNoLeaks, startChild, startSingle, until } from '../support';
import { usePostgres } from './server';

const BANK = recipe('bank.ts');
const ACCOUNTS = ['a', 'b', 'c', 'd', 'e'];
const START = 100_000;
// This server has fsync off, so a trigger gives each commit the milliseconds that a disk or a replica would take.
const SCHEMA = `
  DROP SCHEMA public CASCADE;
  CREATE SCHEMA public;
  CREATE TABLE accounts (id text PRIMARY KEY, balance int NOT NULL);
  CREATE TABLE writes (change int NOT NULL);
  CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO writes VALUES (NEW.balance - OLD.balance);
    PERFORM pg_sleep(0.001);
    RETURN NULL;
  END $$;
  CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON accounts
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit();`;

const postgres = usePostgres();
let redis, admin, rival, endings;

beforeAll(async () => (redis = await startSingle()));
beforeEach(async () => {
  admin = new Pool(postgres.options);
  rival = createLocks({ redis: redis.url });
  endings = [() => admin.end(), () => rival.close()];
  await admin.query(SCHEMA);
  await admin.query('INSERT INTO accounts SELECT unnest($1::text[]), $2', [ACCOUNTS, START]);
});
afterEach(async () => {
  await Promise.all(endings.map((end) => end()));
  await assertNoLeaks(redis);
});

/** How much each account has gained. */
async function gains() {
  const { rows } = await admin.query('SELECT id, balance FROM accounts');
  return Object.fromEntries(rows.map(({ id, balance }) => [id, balance - START]));
}
const queued = (id, length) =>
  until(async () => (await rival.getFairLock(`account:${id}`).inspect()).waiters.length === length);

function openBank(file, { max = 10, ...options } = {}) {
  const pool = new Pool({ ...postgres.options, max });
  const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
  const locks = createLocks({ redis: redis.url, ...options });
  endings.push(
    () => db.destroy(),
    () => locks.close(),
  );
  return { ...require(file).createBank(db, locks), pool, locks };
}

describe('1,000 transfers by two processes', () => {
  // Between every pair of accounts, in both directions.
  const TRANSFERS = Array.from({ length: 1000 }, (_, i) => ({
    from: ACCOUNTS[i % 5],
    to: ACCOUNTS[(i + 1 + (Math.floor(i / 5) % 4)) % 5],
    amount: 1 + ((i * i) % 97),
  }));
  const expected = Object.fromEntries(ACCOUNTS.map((id) => [id, 0]));
  for (const { from, to, amount } of TRANSFERS) {
    expected[from] -= amount;
    expected[to] += amount;
  }

  async function transferAll(file) {
    const args = [JSON.stringify({ file, postgres: postgres.options, redis: redis.url })];
    const banks = [0, 1].map(() => startChild(require.resolve('./bank-process.js'), { args }));
    endings.push(...banks.map((bank) => () => bank.kill()));
    await Promise.all(banks.map((bank) => bank.call('ready')));
    await Promise.all(banks.map((bank, i) => bank.call('transfer', TRANSFERS.slice(i * 500, i * 500 + 500))));
    expect(banks.map(({ stderr }) => stderr)).toEqual(['', '']);
    expect((await admin.query('SELECT FROM writes')).rowCount).toBe(2000);
    return gains();
  }

  test('leave every balance right', async () => {
    expect(await transferAll(BANK)).toEqual(expected);
  }, 120_000);

  test('lose updates without holdUntilEnd, though all are committed', async () => {
    expect(await transferAll(withMistake('the locks are released before'))).not.toEqual(expected);
  }, 120_000);
});

test('a transaction that throws is rolled back, and frees its locks', async () => {
  const { inTransaction, move } = openBank(BANK);
  const overdrawn = inTransaction((tx) => move(tx, 'a', 'b', START).then(() => move(tx, 'a', 'b', 1)));
  await expect(overdrawn).rejects.toThrow('a has only 0');
  expect(await gains()).toMatchObject({ a: 0, b: 0 });
  expect(await rival.getMultiLock(['account:a', 'account:b']).isLocked()).toBe(false);
});

test('a lock that is lost after its service has returned rolls the transaction back', async () => {
  const { inTransaction, move, locks } = openBank(BANK);
  const lost = new Promise((resolve) => locks.once('lost', resolve));
  const transfer = inTransaction(async (tx) => {
    await move(tx, 'a', 'b', 5);
    await rival.getFairLock('account:b').forceUnlock();
    await lost;
  });
  await expect(transfer).rejects.toThrow(LockLostError);
  expect(await gains()).toMatchObject({ a: 0, b: 0 });
});

test('accounts that are locked one by one deadlock, and a warning says so', async () => {
  const { transfer, locks } = openBank(withMistake('a transfer from A to B'));
  const warned = new Promise((resolve) => locks.once('warning', resolve));
  const hold = await rival.getMultiLock(['account:a', 'account:b']).acquire();
  const both = Promise.allSettled([transfer('a', 'b', 1), transfer('b', 'a', 2)]);
  await Promise.all([queued('a', 1), queued('b', 1)]);
  await hold.release();
  expect(await warned).toMatchObject({ code: 'DEADLOCK' });
  await locks.close();
  await both;
});

describe('a deposit that is first in line, with transfers behind it and a pool of two', () => {
  async function crowd({ deposit, transfer, pool }, waiters) {
    const hold = await rival.getFairLock('account:a').acquire();
    const first = deposit('a', 100);
    await queued('a', 1);
    const outcomes = Promise.allSettled([first, transfer('a', 'b', 1), transfer('a', 'c', 2)]);
    await queued('a', waiters);
    expect([pool.totalCount, pool.idleCount]).toEqual([2, 0]);
    await hold.release();
    return { outcomes };
  }

  test('deadlocks if it takes the lock before its connection, until waitMs ends the transfers', async () => {
    const bank = openBank(withMistake('this takes the lock and then'), { max: 2, waitMs: 3000 });
    const { outcomes } = await crowd(bank, 3);
    await until(() => bank.pool.waitingCount === 1);
    const [deposit, ...transfers] = await outcomes;
    expect(deposit.status).toBe('fulfilled');
    expect(transfers).toContainEqual({ status: 'rejected', reason: expect.any(LockTimeoutError) });
  });

  test('goes through, as they do, if it takes its connection first', async () => {
    const { outcomes } = await crowd(openBank(BANK, { max: 2 }), 2);
    expect(await outcomes).toMatchObject(Array(3).fill({ status: 'fulfilled' }));
    expect(await gains()).toMatchObject({ a: 97, b: 1, c: 2 });
  });
});
