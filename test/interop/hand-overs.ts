// Checks on one lock name, given a Java lock (redisson.js) and one of ours.
import type { Lock } from 'redis-baton';
import { until } from '../support';
import type { Setting } from './setting';

const ROUNDS = 5;
const HEARTBEAT_MS = 2000;

export async function expectExclusion(java: any, lock: Lock) {
  await java.lock();
  expect(await lock.tryAcquire()).toBeNull();
  await java.unlock();
  await lock.withLock(async () => expect(await java.tryLock()).toBe(false));
}

/** A round begins just after the last one ended, so a heartbeat would take nearly its whole period every time. */
export async function expectJavaToWakeNode(java: any, lock: Lock) {
  const delays: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    await java.lock();
    const entering = lock.withLock(() => performance.now());
    await until(async () => (await lock.inspect()).waiters.length > 0);
    await java.unlock();
    const releasedAt = performance.now();
    delays.push((await entering) - releasedAt);
  }
  expect(delays.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]).toBeLessThan(HEARTBEAT_MS / 4);
}

/** Our lease outlasts the test, so a Java thread that has gone to sleep gets in by a message or not at all. */
export async function expectNodeToWakeJava(setting: Setting, java: any, lock: Lock, key: string) {
  const hold = await lock.acquire();
  const entering = java.lock();
  await setting.untilJavaWaits(key);
  await until(() => java.isAsleep());
  await hold.release();
  await entering;
  await java.unlock();
}

export async function expectFullSharing(setting: Setting, java: any, lock: Lock, key: string) {
  await expectExclusion(java, lock);
  await expectJavaToWakeNode(java, lock);
  await expectNodeToWakeJava(setting, java, lock, key);
}
