// One process of a bank: makes the transfers that it is sent, eight at a time, with the recipe in the given file.
require('tsx/cjs');
const { Kysely, PostgresDialect } = require('kysely');
const { Pool } = require('pg');
const { createLocks } = require('redis-baton');
const { answerCalls } = require('../support');

const { file, postgres, redis } = JSON.parse(process.argv[2]);
const db = new Kysely({ dialect: new PostgresDialect({ pool: new Pool(postgres) }) });
const locks = createLocks({ redis });
const bank = require(file).createBank(db, locks);

answerCalls({
  ready() {},
  async transfer(transfers) {
    const remaining = transfers.values();
    const teller = async () => {
      for (const { from, to, amount } of remaining) await bank.transfer(from, to, amount);
    };
    await Promise.all(Array.from({ length: 8 }, teller));
    await Promise.all([db.destroy(), locks.close()]);
  },
});
