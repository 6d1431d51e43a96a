import { LockLostError } from 'redis-baton';
import { until } from '../../support';
import { aborted, gate, nothing, sleep, WATCHDOG_MS } from '../tools';

const KEEP = { keepMs: 600_000 };

export function once({ it, slow }) {
  it('runs for one caller, and the others return without waiting for it', async ({ clients }) => {
    const all = clients(4);
    const othersReturned = gate();
    const job = jest.fn(() => othersReturned.opened);
    let returned = 0;
    const call = (locks) =>
      locks.once('job', job, KEEP).finally(() => ++returned === 7 && othersReturned.open('done'));
    const results = await Promise.all([...all, ...all].map(call));
    expect(results.filter(({ ran }) => ran)).toEqual([{ ran: true, value: 'done' }]);
    expect(results.filter(({ ran }) => !ran)).toEqual(Array(7).fill({ ran: false }));
    expect(job).toHaveBeenCalledTimes(1);
    await all[0].getLock('job').forceUnlock();
  });

  it('keeps a short job from running again on an instance whose clock is behind', async ({
    locks,
    rival,
  }) => {
    expect(await locks.once('job', nothing, KEEP)).toMatchObject({ ran: true });
    await sleep(20);
    for (const client of [rival, locks])
      expect(await client.once('job', nothing, KEEP)).toEqual({ ran: false });
    expect(await rival.getLock('job').remainingLeaseMs()).toBeGreaterThan(500_000);
    expect(await rival.getLock('job').forceUnlock()).toBe(true);
    expect(await rival.once('job', nothing, { keepMs: 0 })).toMatchObject({ ran: true });
  });

  it('frees the name at once after a throw, or with keepMs 0', async ({ locks, rival }) => {
    await expect(locks.once('job', () => Promise.reject(new Error('own')), KEEP)).rejects.toThrow('own');
    for (const client of [rival, locks])
      expect(await client.once('job', () => 1, { keepMs: 0 })).toEqual({ ran: true, value: 1 });
  });

  it('does not run again from inside its own job', async ({ locks }) => {
    const { value } = await locks.once('job', () => locks.once('job', nothing, KEEP), { keepMs: 0 });
    expect(value).toEqual({ ran: false });
  });

  it('reports a loss during the job, and keeps nothing', async ({ locks, rival }) => {
    const job = ({ signal }) =>
      rival
        .getLock('job')
        .forceUnlock()
        .then(() => aborted(signal));
    await expect(locks.once('job', job, KEEP)).rejects.toThrow(LockLostError);
  });

  it('counts keepMs from the start of the job', async ({ locks, rival }) => {
    await locks.once('job', () => sleep(300), KEEP);
    const leftMs = await rival.getLock('job').remainingLeaseMs();
    await rival.getLock('job').forceUnlock();
    expect(leftMs).toBeLessThan(KEEP.keepMs - 250);
  });

  it('keeps the name beside the readers if the job has left a read handle', async ({ locks, rival }) => {
    const job = () => locks.getReadWriteLock('job').readLock.acquire();
    const { value: own } = await locks.once('job', job, KEEP);
    const other = await rival.getReadWriteLock('job').readLock.acquire();
    await sleep(300);
    await own.release();

    await other.extend(1000);
    const { holders } = await rival.getLock('job').inspect();
    expect(holders.map(({ mode }) => mode)).toEqual(['shared', 'shared']);
    await other.release();
    expect(await rival.once('job', nothing, KEEP)).toEqual({ ran: false });
    expect(await rival.getLock('job').remainingLeaseMs()).toBeLessThan(KEEP.keepMs - 250);
    await rival.getLock('job').forceUnlock();
  });

  slow('keeps the name while a job outlasts the lease and keepMs, and then frees it', async ({ clients }) => {
    const [locks, rival] = clients(2, { watchdogMs: WATCHDOG_MS });
    const again = async () => (await rival.once('job', nothing, { keepMs: 0 })).ran;
    const job = () => sleep(WATCHDOG_MS * 1.2).then(again);
    expect(await locks.once('job', job, { keepMs: WATCHDOG_MS })).toEqual({ ran: true, value: false });
    await until(again, { timeoutMs: WATCHDOG_MS / 2 });
  });

  slow('lets a waiter for the name in when keepMs has passed', async ({ locks, rival, queued }) => {
    let waiter;
    const job = async () => {
      waiter = await queued(() => rival.getLock('job').withLock(() => performance.now(), { waitMs: 20_000 }));
    };
    const calledAt = performance.now();
    await locks.once('job', job, { keepMs: 1000 });
    expect((await waiter.result) - calledAt).toBeGreaterThan(990);
  });
}
