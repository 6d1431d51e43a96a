import { Pool } from 'pg';
import { codeBlocks } from '../docs/pages';
import { useRedis } from '../cli/harness';
import { usePostgres } from './server';

const [READ, WRITE] = codeBlocks('docs/guarantees.md', 'sql');
const MANUAL = {
  read: (token) => pool.query(READ, ['001', token]),
  write: (token, units) => pool.query(WRITE, ['001', token, units]),
};
const CHECK_AT_WRITE_ONLY = {
  read: () => pool.query('SELECT units FROM stock WHERE sku = $1', ['001']),
  write: (token, units) =>
    pool.query('UPDATE stock SET units = $1, token = $2 WHERE sku = $3 AND token <= $2', [
      units,
      token,
      '001',
    ]),
};

/** Every order of two holders' steps. A letter's first turn is its read, and its second its write. */
const ORDERS = ['AABB', 'ABAB', 'ABBA', 'BAAB', 'BABA', 'BBAA'];
const STOCK = 100;

const postgres = usePostgres();
const world = useRedis();
let pool;

beforeEach(async () => {
  pool = new Pool(postgres.options);
  await pool.query('DROP TABLE IF EXISTS stock');
  await pool.query('CREATE TABLE stock (sku text PRIMARY KEY, units int, token bigint NOT NULL DEFAULT 0)');
  await pool.query('INSERT INTO stock VALUES ($1, $2)', ['001', STOCK]);
});
afterEach(() => pool.end());

const unitsLeft = async () => (await pool.query('SELECT units FROM stock')).rows[0].units;

/** Sells one unit, and pauses between its read and its write. Gives whether the sale was accepted. */
async function* sale({ read, write }, token) {
  const [row] = (await read(token)).rows;
  yield;
  return row !== undefined && (await write(token, row.units - 1)).rowCount === 1;
}

/** A's lease runs out, B takes the lock, and both go on. */
async function overlap(recipe, order) {
  const lock = world.locks.getFairLock('goods:001');
  const stale = await lock.acquire({ leaseMs: 300 });
  const fresh = await lock.acquire();
  const sales = { A: sale(recipe, stale.token), B: sale(recipe, fresh.token) };
  const sold = {};
  for (const who of order) sold[who] = (await sales[who].next()).value;
  await fresh.release();
  return { ...sold, gone: STOCK - (await unitsLeft()) };
}

test.each(ORDERS)("the manual's SQL loses no update when two holders go in the order %s", async (order) => {
  const staleWasDone = order === 'AABB';
  expect(await overlap(MANUAL, order)).toEqual({ A: staleWasDone, B: true, gone: staleWasDone ? 2 : 1 });
});

test('checking the token only at the write loses an update, as the manual warns', async () => {
  expect(await overlap(CHECK_AT_WRITE_ONLY, 'ABAB')).toEqual({ A: true, B: true, gone: 1 });
});

test("the manual's SQL lets one holder read and write again and again", async () => {
  await world.locks.getFairLock('goods:001').withLock(async ({ token }) => {
    for (let i = 0; i < 3; i++) await MANUAL.write(token, (await MANUAL.read(token)).rows[0].units - 1);
  });
  expect(await unitsLeft()).toBe(STOCK - 3);
});

test("the manual's SQL accounts for every sale when fifty former holders run at once", async () => {
  const tokens = [];
  for (let i = 0; i < 50; i++)
    await world.locks.getLock('goods:001').withLock(({ token }) => tokens.push(token));
  const sold = await Promise.all(
    tokens.map(async (token) => {
      const steps = sale(MANUAL, token);
      await steps.next();
      return (await steps.next()).value;
    }),
  );
  expect(sold.at(-1)).toBe(true);
  expect(await unitsLeft()).toBe(STOCK - sold.filter(Boolean).length);
});
