import { LockLostError } from 'redis-baton';
import { startQuorum, startSingle } from '../support';
import { fillMemory } from '../support/mishaps';
import { scenario, scenariosOn } from '../support/scenario';
import { operationsIn, range } from '../support/steps';
import { BRIEF, KEY, NAME, untilGranting } from './steps';

const LONG = { leaseMs: 600_000 };
const isMove = (text) => operationsIn(text).includes('move');
const exportOf = async (lock) => (await lock.acquire()).export(LONG);

scenario('an export and a resume each survive a lost reply', async (scene) => {
  const via = await scene.deployment.proxied();
  const locks = scene.client({ via });
  const semaphore = locks.getSemaphore(NAME, 3);
  // So that the server has the script, and the lost reply is that of a move which ran.
  await semaphore.inspect();
  const [text] = await Promise.all([exportOf(semaphore), via.loseNextReply(isMove)]);
  const [again] = await Promise.all([locks.resume(text), via.loseNextReply(isMove)]);
  expect(await semaphore.availablePermits()).toBe(2);
  await again.release();
});

scenario('a late copy of an export does not make the hold resumable again', async (scene) => {
  const via = await scene.deployment.proxied();
  const [lock, other] = [scene.client({ ...BRIEF, via }).getLock(NAME), scene.client()];
  await lock.inspect();
  const [text, late] = await Promise.all([exportOf(lock), via.holdNextRequest(isMove)]);
  const again = await other.resume(text);
  await late.deliver();
  await expect(other.resume(text)).rejects.toThrow(LockLostError);
  await again.release();
});

scenario('a restart without data loses an exported hold, and resume says so', async (scene) => {
  const locks = scene.client(BRIEF);
  const text = await exportOf(locks.getLock(NAME));
  await scene.server.restart();
  await expect(locks.resume(text)).rejects.toThrow(LockLostError);
});

scenario('a hold that is exported right after a restart is written back first', async (scene) => {
  const locks = scene.client(BRIEF);
  const hold = await locks.getLock(NAME).acquire(LONG);
  await scene.server.restart();
  await (await locks.resume(await hold.export(LONG))).release();
});

for (const [kind, get] of Object.entries({
  lock: (locks) => locks.getLock(NAME),
  permit: (locks) => locks.getSemaphore(NAME, 2),
})) {
  scenario(`old data does not let a ${kind} be resumed beside its holder`, async (scene) => {
    const [holder, rival] = [scene.client(BRIEF), scene.client(BRIEF)];
    const text = await exportOf(get(rival));
    await scene.admin.save();
    const again = await holder.resume(text, LONG);
    await scene.server.restart({ keepData: true });
    await expect(rival.resume(text)).rejects.toThrow(LockLostError);
    await untilGranting(rival);
    expect((await get(rival).inspect()).holders).toHaveLength(1);
    await again.release();
  });
}

scenariosOn(() => startSingle({ args: ['--maxmemory', '100mb', '--maxmemory-policy', 'volatile-lru'] }))(
  'an exported hold outlasts an eviction, and its client',
  async (scene) => {
    const [exporter, other] = [scene.client(), scene.client()];
    const text = await exportOf(exporter.getLock(NAME));
    await exporter.close();
    await fillMemory(scene.server, async () => !(await scene.admin.exists(KEY)));
    expect(await other.getLock(NAME).tryAcquire()).toBeNull();
    await (await other.resume(text)).release();
  },
);

scenariosOn(() => startQuorum())(
  'of rivals who split the servers of a quorum, one resumes the hold',
  async (scene) => {
    const routes = await Promise.all(range(3).map(() => scene.deployment.proxied()));
    const rivals = routes.map((via) => scene.client({ via }));
    await Promise.all(rivals.map((rival) => rival.getLock(NAME).inspect()));
    // Each is nearest to another server.
    routes.forEach(({ proxies }, i) => proxies.forEach((proxy, j) => proxy.setLatency(i === j ? 0 : 30)));
    const text = await exportOf(scene.client().getLock(NAME));
    const outcomes = await Promise.all(rivals.map((rival) => rival.resume(text).catch((error) => error)));
    const winners = outcomes.filter((outcome) => !(outcome instanceof LockLostError));
    expect(winners).toHaveLength(1);
    await winners[0].release();
  },
);
