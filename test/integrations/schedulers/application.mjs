// An application that shares a scheduler between callers. It is a process of its own, so that the packages are
// loaded as Node loads them.
import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createLocks } from 'redis-baton';
import { answerCalls } from '../../support/index.js';
import { SCHEDULERS } from './packages.mjs';

const servers = JSON.parse(process.argv[2]);
const redis = new Redis(servers.redis);

function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** One caller makes the scheduler and uses it once, a second hands it a job, and a third hands it one behind that. */
async function whoseContext(locks, make, { bind = false, detach = false }) {
  const [made, ready, ahead, done] = [gate(), gate(), gate(), gate()];
  const names = ['maker', 'ahead', 'caller'];
  const [maker, callerAhead, caller] = names.map((name) => locks.getLock(name));
  const held = () => names.filter((name) => locks.getLock(name).isHeldByCurrentOwner());
  async function makeAndUse() {
    const scheduler = make();
    await scheduler.run(nextTurn);
    return scheduler;
  }

  const others = Promise.all([
    maker.withLock(async () => {
      made.open(await (detach ? locks.detach(makeAndUse) : makeAndUse()));
      await done.opened;
    }),
    callerAhead.withLock(async () => {
      ready.open();
      await ahead.opened;
      await (await made.opened).run(nextTurn);
      await done.opened;
    }),
  ]);
  const seen = await caller.withLock(async () => {
    await made.opened;
    await ready.opened;
    ahead.open();
    await ahead.opened;
    return (await made.opened).run(bind ? AsyncResource.bind(held) : held);
  });
  done.open();
  await others;
  return seen;
}

/**
 * A holder uses the scheduler and then deposits 1. A stranger deposits 1 under the same lock from a job.
 * Unless the stranger has to queue, it reads the balance before the holder writes. Gives the balance.
 */
async function twoDeposits(locks, make, { holderOptions, strangerOptions, strangerEndsFirst = false }) {
  const lock = locks.getFairLock('account');
  const [shared, strangerRead, strangerQueued, holderEnded] = [gate(), gate(), gate(), gate()];
  const read = async () => Number(await redis.get('balance'));
  locks.once('waiting', strangerQueued.open);
  await redis.set('balance', 0);

  async function holderDeposit() {
    const scheduler = make();
    const ownJob = scheduler.run(nextTurn);
    shared.open(scheduler);
    // Asked for first, so that it is the balance from before the stranger's write.
    const [balance] = await Promise.all([read(), ownJob]);
    await Promise.race([strangerEndsFirst ? stranger : strangerRead.opened, strangerQueued.opened]);
    await redis.set('balance', balance + 1);
    setImmediate(() => holderEnded.open());
  }
  async function strangerDeposit() {
    const balance = await read();
    strangerRead.open();
    if (!strangerEndsFirst) await holderEnded.opened;
    await redis.set('balance', balance + 1);
  }

  const stranger = shared.opened.then(({ run }) =>
    run(() => lock.withLock(strangerDeposit, strangerOptions)),
  );
  await Promise.all([lock.withLock(holderDeposit, holderOptions), stranger]);
  return read();
}

/** Gives each run a client and a scheduler of its own. */
const withScheduler = (play) => async (name, options) => {
  const locks = createLocks({ redis });
  const warnings = [];
  locks.on('warning', ({ code, lockName, message }) => warnings.push({ code, lockName, message }));
  let scheduler;
  try {
    const result = await play(locks, () => (scheduler = SCHEDULERS[name](servers)), options);
    await nextTurn();
    return { result, warnings };
  } finally {
    await Promise.all([scheduler?.close?.(), locks.close()]);
  }
};

answerCalls({ whoseContext: withScheduler(whoseContext), twoDeposits: withScheduler(twoDeposits) });
