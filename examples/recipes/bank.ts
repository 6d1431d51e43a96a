// Services that lock, called inside PostgreSQL transactions through Kysely.
//
//   CREATE TABLE accounts (id text PRIMARY KEY, balance int NOT NULL);
import type { Kysely } from 'kysely';
import type { Locks } from 'redis-baton';

export type Db = Kysely<{ accounts: { id: string; balance: number } }>;

export function createBank(db: Db, locks: Locks) {
  const lockOf = (id: string) => locks.getFairLock(`account:${id}`);

  function addTo(tx: Db, id: string, amount: number) {
    return lockOf(id).withLock(async () => {
      const row = await tx.selectFrom('accounts').selectAll().where('id', '=', id).executeTakeFirstOrThrow();
      const balance = row.balance + amount;
      if (balance < 0) throw new Error(`${id} has only ${row.balance}`);
      await tx.updateTable('accounts').set({ balance }).where('id', '=', id).execute();
    });
  }

  function move(tx: Db, from: string, to: string, amount: number) {
    return locks.getMultiLock([lockOf(from), lockOf(to)]).withLock(async () => {
      await addTo(tx, from, -amount);
      await addTo(tx, to, amount);
    });
  }

  function inTransaction<T>(work: (tx: Db) => Promise<T>) {
    return locks.holdUntilEnd(({ signal }) =>
      db.transaction().execute(async (tx) => {
        const result = await work(tx);
        signal.throwIfAborted(); // Roll back if a lock was lost.
        return result;
      }),
    );
  }

  function transfer(from: string, to: string, amount: number) {
    return inTransaction((tx) => move(tx, from, to, amount));
  }

  function deposit(id: string, amount: number) {
    return inTransaction((tx) => addTo(tx, id, amount));
  }

  return { addTo, move, inTransaction, transfer, deposit };
}
