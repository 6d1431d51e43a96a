// `redisson: true` among Node's clients. test/interop has the tests with Java itself.
import { until } from '../support';
import { scenario } from '../support/scenario';

scenario('clients with and without the option exclude each other and keep one order', async (scene) => {
  const [plain, shared] = [scene.client({ prefix: '' }), scene.client({ redisson: true })];
  const entered: number[] = [];
  const hold = await shared.getFairLock('a').acquire();
  const turns = [];
  for (const [index, locks] of [plain, shared, shared, plain, shared].entries()) {
    turns.push(locks.getFairLock('a').withLock(() => entered.push(index)));
    await until(async () => (await plain.getLock('a').inspect()).waiters.length === index + 1);
  }
  expect(entered).toEqual([]);
  await hold.release();
  await Promise.all(turns);
  expect(entered).toEqual([0, 1, 2, 3, 4]);
});
